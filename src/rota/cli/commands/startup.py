"""Starting the daemon at login."""

import os
from argparse import Namespace
from typing import Any

from msgspec import to_builtins

from rota.cli.command import JSON, argument, command
from rota.cli.config_files import load_config
from rota.cli.output import report, say, wrapped
from rota.client.launch import lock_holder
from rota.core.paths import Paths
from rota.server.views.startup import startup_view
from rota.system.autostart.login_item import LoginItem


@command(
    argument("switch", nargs="?", choices=("on", "off"), help="Without it, say how things stand."),
    JSON,
    examples=("rota startup on", "rota startup"),
)
def startup(args: Namespace) -> None:
    """Start the daemon whenever you log in, and again if it fails.

    It writes a systemd user unit, or on macOS a LaunchAgent, with this shell's PATH and none of its keys.
    It needs no daemon, and starts or stops none before your next login, unless the running one fails.
    """
    paths = Paths.from_environment()
    item = LoginItem(paths)
    if args.switch == "on":
        item.turn_on()
        if lock_holder(paths):
            item.stand_by()
    elif args.switch == "off":
        item.turn_off()
    report(args, to_builtins(startup_view(paths, load_config(paths), os.environ)), _show)


def _show(view: Any) -> None:
    say(wrapped(view["words"]), "green" if view["on"] and not view["problems"] else "")
    if view["on"]:
        say(f"Its file is {view['file']}.")
    for colour, lines in {"red": view["problems"], "yellow": view["warnings"]}.items():
        for line in lines:
            say(f"\n{wrapped(line)}", colour)
