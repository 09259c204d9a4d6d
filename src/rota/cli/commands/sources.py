"""Looking at a workflow's sources. Each command waits for as long as the sources take."""

from __future__ import annotations

from argparse import Namespace

from rota.cli.command import JSON, command, workflow_name
from rota.cli.output import report, say
from rota.cli.tables import print_table
from rota.client.api import Client
from rota.core.text import count, one_line

TYPE_CHECKING = False  # Importing `typing` costs every command several milliseconds.
if TYPE_CHECKING:
    from typing import Any


@command(workflow_name(), JSON, examples=("rota test reviews",))
def test(args: Namespace) -> None:
    """List what a workflow's sources hold now, and whether each item passes only_if.

    No model is asked, and nothing is recorded.
    """
    report(args, Client(patience=None).get("workflows", args.name, "test"), _show_trials)


@command(workflow_name(), JSON, examples=("rota poll reviews",))
def poll(args: Namespace) -> None:
    """Check a workflow's sources now, and return once what is new is recorded.

    It exits with 1 if a source fails.
    """
    report(args, Client(patience=None).post("workflows", args.name, "poll"))


def _show_trials(trials: Any) -> None:
    if not trials:
        say("Its sources hold no items now.")
        return
    print_table(
        ("id", "version", "title", "verdict", "why"),
        [
            (
                each["id"],
                one_line(each["version"], 12),
                one_line(each["title"].removeprefix(f"{each['id']} "), 50),
                ("passes", "green") if each["passes"] else ("left out", "grey"),
                each["why"],
            )
            for each in trials
        ],
    )
    say(f"\n{sum(each['passes'] for each in trials):,} of {count(len(trials), 'item')} would pass.")
