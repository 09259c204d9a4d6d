"""Stand-ins for the computer's own programs. Each notes its arguments in HOME, and fails if told to."""

import sys

_NOTE = """#!/bin/sh
name=${0##*/}
test -e "$HOME/$name.fails" && { echo "No bus." >&2; exit 1; }
printf '%s\\n' "$(printf '%s\\037' "$@" | tr '\\n' '\\036')" >> "$HOME/$name.calls"
"""
_HOLD = 'echo $$ > "$HOME/holder"\nfor last; do :; done\n"$last"\nrm "$HOME/holder"\n'

NOTIFIER = "osascript" if sys.platform == "darwin" else "notify-send"
INHIBITOR = "caffeinate" if sys.platform == "darwin" else "systemd-inhibit"

# The `rota` command on a computer that has systemd, wherever the checkout may be.
COMMAND = (
    *(sys.executable, "-P", "-c"),
    """
import pathlib, runpy
from rota.system.autostart import login_item, systemd
from rota.engine import app
login_item.TEMPORARY, app.TICK = (), 0.1
systemd.BOOTED = systemd.LINGERERS = pathlib.Path.home()
runpy.run_module("rota", run_name="__main__")
""",
)


def write_stand_ins(folder):
    for name, script in {"systemctl": _NOTE, NOTIFIER: _NOTE, INHIBITOR: _NOTE + _HOLD}.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


def calls_of(home, name):
    file = home / f"{name}.calls"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [line.replace("\x1e", "\n").split("\x1f")[:-1] for line in lines]


def shown(home):
    """The text of each desktop notice."""
    return [call[-1] for call in calls_of(home, NOTIFIER)]
