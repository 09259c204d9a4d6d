"""The whole of Rota on one terminal screen."""

import sys
from argparse import Namespace

from rota.cli.command import UsageError, command
from rota.cli.output import warn


@command(examples=("rota tui",))
def tui(args: Namespace) -> int:
    """Watch and steer everything from a full-screen terminal view.

    It shows what needs you, workflows, services, runs and tasks as they change. Press ? for the keys.
    """
    if not all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        raise UsageError(
            "`rota tui` needs a terminal. Over SSH, add -t. For a script, try `rota jobs --json`."
        )
    from rota.cli.tui.app import RotaApp

    app = RotaApp()
    app.run()
    for what, text in app.unsent.items():
        if text.strip():
            warn(f"Your {what} was not sent:\n{text}\n", "")
    return app.return_code or 0
