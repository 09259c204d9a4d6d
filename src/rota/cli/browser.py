"""Opening a page for the person."""

import os
import subprocess
import sys

from rota.core import programs


def open_in_browser(url: str) -> None:
    """In a process of its own, since some browsers do not return until they are closed."""
    if sys.platform == "darwin" or os.environ.keys() & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}:
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-I", "-m", "webbrowser", url]
        programs.start(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
