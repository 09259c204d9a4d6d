"""What was spent, copies of the records, and the room that they take."""

import os
from argparse import Namespace
from typing import Any

from rota.cli.command import JSON, argument, command, task_reference, whole_number
from rota.cli.output import print_table, report, say, warn
from rota.cli.streams import print_stream
from rota.client.api import Client


@command(
    argument("--days", metavar="N", type=whole_number(36_500), default=7, help="How many, up to today (7)."),
    JSON,
    examples=("rota spend", "rota spend --days 30"),
)
def spend(args: Namespace) -> None:
    """Show what the models cost, by day and workflow."""
    report(args, Client().get("spend", days=args.days), _show_spend)


@command(
    task_reference("Only this task: its number, or its workflow's name.", nargs="?"),
    examples=("rota export > rota.jsonl", "rota export flaky-tests"),
)
def export(args: Namespace) -> None:
    """Print the records, or one task's, as JSON lines."""
    print_stream(Client(timeout=None).stream("export", task=args.task))


@command(
    argument("path", metavar="PATH", nargs="?", default=".", help="A new file, or a folder (this one)."),
    JSON,
    examples=("rota backup", "rota backup ~/backups/rota.db"),
)
def backup(args: Namespace) -> None:
    """Copy the database, safely, while the daemon runs.

    In a folder, the copy is named for the date and time.
    """
    path = os.path.abspath(os.path.expanduser(args.path))
    if os.path.isdir(path) or args.path.endswith("/"):
        path = os.path.join(path, _dated_name())
    report(args, Client(timeout=None).post("backup", path=path))


@command(
    argument("--dry-run", action="store_true", help="Only say what would go."),
    JSON,
    examples=("rota prune --dry-run", "rota prune"),
)
def prune(args: Namespace) -> None:
    """Free disk now, and say what takes the room.

    It removes idle checkouts and caches, and what is older than `keep_runs` keeps. It never removes unlanded
    work, a conversation, or anything that waits for you.
    """
    report(args, Client(timeout=None).post("prune", dry_run=args.dry_run), _show_pruned)


def _show_pruned(pruned: Any) -> None:
    for heading, key in (("would go" if pruned["dry_run"] else "removed", "freed"), ("kept", "kept")):
        if pruned[key]:
            rows = [[each["size_words"], each["what"], each["words"]] for each in pruned[key]]
            print_table(("size", heading, "note"), rows)
            say()
    for problem in pruned["problems"]:
        warn(problem)
    say(pruned["words"])


def _dated_name() -> str:
    from datetime import datetime

    from rota.core.clock import Clock
    from rota.schedule.zones import LocalZone

    return f"rota-{datetime.fromtimestamp(Clock().now(), LocalZone().current()):%Y-%m-%d-%H%M%S}.db"


def _show_spend(spend: Any) -> None:
    if spend["days"]:
        headings = ("day", "workflow", "requests", "tokens in", "cached", "tokens out", "cost")
        print_table(headings, [_spend_row(day) for day in spend["days"]])
        say()
    say(spend["words"])


def _spend_row(day: Any) -> list[str]:
    return [
        day["day"],
        day["workflow"] or "(by hand)",
        f"{day['requests']:,}",
        f"{day['input_tokens']:,}",
        f"{day['cache_rate']:.0%}",
        f"{day['output_tokens']:,}",
        day["cost_words"],
    ]
