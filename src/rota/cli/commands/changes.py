"""Reviewing what an agent changed, and keeping it or not."""

import sys
from argparse import Namespace
from typing import Any

from rota.cli.command import JSON, argument, command, task_reference
from rota.cli.output import print_patch, report, warn, wrapped
from rota.cli.shown import last_shown, remember
from rota.cli.streams import print_stream
from rota.client.api import Client
from rota.core.errors import RotaError

# Git refuses a patch that begins with a stray hunk, and quotes the line.
_NOT_TO_APPLY = "@@ -0,0 +0,0 @@ Parts are hidden or left off. To apply it, use `rota diff --exact`.\n"
_SETTLED = "settled"  # In place of a version: the last diff was landed or discarded, and binds nothing more.


@command(
    task_reference(),
    argument("--exact", action="store_true", help="The whole patch, with binary files and any secrets."),
    JSON,
    examples=("rota diff flaky-tests", "rota diff 3 --exact > fix.patch"),
)
def diff(args: Namespace) -> None:
    """Show the changes in a task's worktree, against its base.

    In a pipe it is a patch for `git apply`. The summary goes to standard error. If anything in it is hidden
    or left off, git refuses it: use --exact.
    """
    client = Client(timeout=None)
    task = _number(client, args.task)
    try:
        changes = client.get("tasks", task, "diff")
    except RotaError:
        if last_shown(f"diff-{task}") not in (None, _SETTLED):
            remember({f"diff-{task}": ""})  # The version of a worktree that cannot be read.
        raise
    remember({f"diff-{task}": changes["version"]})
    if args.exact and not args.json:
        print_stream(client.stream("tasks", task, "patch"))
    else:
        report(args, changes, _show_diff)


@command(task_reference(), JSON, examples=("rota land flaky-tests",))
def land(args: Namespace) -> None:
    """Merge a worktree's changes into its base, or say what conflicts.

    It is refused if they have changed since `rota diff` last showed them.
    """
    _settle(args, "land")


@command(task_reference(), JSON, examples=("rota discard flaky-tests",))
def discard(args: Namespace) -> None:
    """Throw away a worktree's changes.

    It is refused if they have changed since `rota diff` last showed them.
    """
    _settle(args, "discard")


@command(
    task_reference(),
    argument("path", metavar="PATH", nargs="?", help="Only this file: its path, or the end of it."),
    argument("--all", action="store_true", help="Every write of the latest turn that wrote."),
    JSON,
    examples=("rota undo 3", "rota undo 3 notes.md", "rota undo 3 --all"),
)
def undo(args: Namespace) -> None:
    """Take back an agent's latest write to a file.

    It covers `write_file` and `edit_file`, not what a command did.
    """
    report(args, Client().post("tasks", args.task, "undo", path=args.path, all=args.all))


def _settle(args: Namespace, verb: str) -> None:
    client = Client(timeout=None)
    task = _number(client, args.task)
    version = last_shown(f"diff-{task}")
    done = client.post("tasks", task, verb, version=None if version == _SETTLED else version)
    remember({f"diff-{task}": _SETTLED})
    report(args, done)


def _number(client: Client, reference: str) -> int:
    """A task may be named by its workflow in one command and by its number in the next."""
    return int(client.get("tasks", reference)["task"]["id"])


def _show_diff(diff: Any) -> None:
    print_patch(diff["patch"] if diff["exact"] or sys.stdout.isatty() else _NOT_TO_APPLY + diff["patch"])
    warn(wrapped(diff["words"]), "bold")
