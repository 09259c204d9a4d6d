"""Listing and starting services."""

from __future__ import annotations

from argparse import Namespace

from rota.cli.command import JSON, SERVICE_NAMES, argument, command
from rota.cli.output import badge, print_rows, print_table, report, say
from rota.client.api import Client

TYPE_CHECKING = False  # Importing `typing` costs every command several milliseconds.
if TYPE_CHECKING:
    from typing import Any

_NAME = argument("name", metavar="NAME", help="The service's name.", complete=SERVICE_NAMES)


@command(
    argument("--names", action="store_true", help="Print only the names, one a line."),
    JSON,
    examples=("rota services",),
)
def services(args: Namespace) -> None:
    """List the services, with how each is doing."""
    report(args, Client().get("services"), _show_names if args.names else _show_services)


@command(_NAME, JSON, examples=("rota start assistant",))
def start(args: Namespace) -> None:
    """Start a service, now and whenever the daemon starts."""
    report(args, Client().post("services", args.name, "start"))


@command(_NAME, JSON, examples=("rota restart assistant",))
def restart(args: Namespace) -> None:
    """Stop a service and start it again, as it is now defined."""
    report(args, Client().post("services", args.name, "restart"))


def _show_names(listed: Any) -> None:
    print_rows([each["name"]] for each in listed)


def _show_services(listed: Any) -> None:
    if not listed:
        say("There are no services yet. A [service.NAME] table with a command, in rota.toml, makes one.")
        return
    print_table(
        ("name", "state", "pid", "restarts", "details"),
        [
            (each["name"], badge(each), str(each["pid"] or "-"), str(each["restarts"]), each["words"])
            for each in listed
        ],
    )
    for error in dict.fromkeys(each["error"] for each in listed if each["error"]):
        say(f"\n{error}", "red")
