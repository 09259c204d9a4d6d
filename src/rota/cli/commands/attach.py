"""Stepping into a running process."""

import re
import sys
from argparse import ArgumentTypeError, Namespace

from rota.cli.command import argument, command
from rota.cli.commands.runs import show_ending
from rota.cli.names import either_name, is_service
from rota.cli.output import warn
from rota.cli.streams import print_stream
from rota.client.api import Client


def _control_key(text: str) -> str:
    # H, I, J, M and [ are Backspace, Tab, Enter and Escape.
    if found := re.fullmatch(r"(?:ctrl[-+]|c-|\^)([a-gkln-z\\\]^_])", text.strip().lower(), re.ASCII):
        return found[1]
    raise ArgumentTypeError(f"{text[:40]!r} is not a control key that can be spared, such as ctrl-b")


@command(
    either_name(),
    argument("--read-only", action="store_true", help="Watch without typing or resizing."),
    argument(
        "--detach-key",
        metavar="KEY",
        type=_control_key,
        default="ctrl-]",
        help="The key that detaches when d follows it (ctrl-]).",
    ),
    examples=("rota attach assistant", "rota attach backup --read-only"),
)
def attach(args: Namespace) -> None:
    """Join the terminal of a service or a run, or follow a run that has none.

    Ctrl-] then d detaches, and leaves it running. Every other key goes to the program, even Ctrl-C.
    """
    patient, has_terminal = Client(patience=None), True
    route: tuple[str, str | int] = ("services", args.name)
    if not is_service(args):
        going = patient.get("workflows", args.name, "going")
        route, has_terminal = ("runs", going["run"]), going["terminal"]
    if has_terminal and sys.stdin.isatty() and sys.stdout.isatty():
        from rota.cli import attaching

        if not attaching.attach(route, attaching.Chord(args.detach_key), read_only=args.read_only):
            warn(f"Detached from {args.name}, which goes on running.", "grey")
            return
    else:
        if has_terminal and not args.read_only:
            warn("This is not a terminal, so the output is followed and no keys are sent.")
        print_stream(patient.stream(*route, "output", follow=1))
    if route[0] == "runs":
        show_ending(patient.get(*route, wait=1))
    else:
        warn(f"The process of {args.name} has ended. `rota services` says what follows.", "grey")
