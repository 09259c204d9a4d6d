"""What waits to be posted in the person's name, and their own channels."""

from __future__ import annotations

from argparse import Namespace

from rota.cli.command import JSON, argument, command
from rota.cli.output import print_quoted, print_rows, report, say, wrapped
from rota.cli.shown import last_shown, remember
from rota.client.api import Client

TYPE_CHECKING = False  # Importing `typing` costs every command several milliseconds.
if TYPE_CHECKING:
    from typing import Any

_REF = argument("ref", metavar="REF", help="As `rota outbox` gives it, such as o12.")
_PREVIEW_LINES = 6
_TIMEOUT = 11 * 60  # The daemon gives up on an attempt first.


@command(JSON, examples=("rota outbox",))
def outbox(args: Namespace) -> None:
    """List the reviews, drafts and pull requests that wait to go out."""
    items = Client().get("outbox")
    remember({item["ref"]: item["version"] for item in items})
    report(args, items, _show_all)


@command(_REF, JSON, examples=("rota outbox show o12",))
def outbox_show(args: Namespace) -> None:
    """Show one in full or, if it has left the outbox, what became of it."""
    _report_item(args, Client().get("outbox", args.ref))


@command(
    _REF,
    lambda parser: _declare_text(parser.add_mutually_exclusive_group()),
    JSON,
    examples=(
        "rota outbox edit o12",
        "rota outbox edit o12 --stdin < review.md",
        "rota outbox edit o12 --latest",
    ),
)
def outbox_edit(args: Namespace) -> None:
    """Change its text in your editor. It still waits for your yes."""
    from rota.cli.editor import edit_text
    from rota.cli.prompting import confirm_replacing, read_input

    client = Client(timeout=_TIMEOUT)

    version = last_shown(args.ref, "o")

    def save(text: str) -> Any:
        return client.patch("outbox", args.ref, body=text, version=version)

    if args.latest:
        if (item := client.get("outbox", args.ref))["edited_by"]:
            confirm_replacing(f"The text of {item['ref']} was edited, and that edit would be lost.")
        item = client.patch("outbox", args.ref, latest=True, version=version)
    elif args.stdin:
        item = save(read_input())
    else:
        item = client.get("outbox", args.ref)
        version = item["version"]
        item = edit_text(item["body"] + "\n", f"{item['ref']}.md", save) or item
    _report_item(args, item)


@command(_REF, JSON, examples=("rota outbox post o12",))
def outbox_post(args: Namespace) -> None:
    """Post it, and wait to hear how that went. If it fails, it stays in the outbox with the reason.

    It is refused if it has changed since `rota outbox` or `rota needs` last showed it.
    """
    posted = Client(timeout=_TIMEOUT).post("outbox", args.ref, "post", version=last_shown(args.ref, "o"))
    report(args, posted, _show_result)


@command(_REF, JSON, examples=("rota outbox discard o12",))
def outbox_discard(args: Namespace) -> None:
    """Take it out of the outbox without posting it."""
    report(args, Client().post("outbox", args.ref, "discard", version=last_shown(args.ref, "o")))


@command(
    argument("name", metavar="NAME", help="The name of a [channel.NAME] table, or desktop."),
    JSON,
    examples=("rota channel test phone",),
)
def channel_test(args: Namespace) -> None:
    """Send a test message to one of your own channels."""
    report(args, Client(timeout=_TIMEOUT).post("channels", args.name, "test"))


def _declare_text(group: Any) -> None:
    group.add_argument("--stdin", action="store_true", help="Read the new text from standard input.")
    group.add_argument(
        "--latest", action="store_true", help="Take the answer to your latest reply in its task."
    )


def _report_item(args: Namespace, item: Any) -> None:
    remember({item["ref"]: item["version"]})
    report(args, item, _show)


def _show_all(items: Any) -> None:
    if not items:
        say("The outbox is empty.")
    for number, item in enumerate(items):
        if number:
            say()
        _show(item, _PREVIEW_LINES)


def _show(item: Any, most: int | None = None) -> None:
    whose = ", ".join(filter(None, [item["workflow"], item["task"] and f"task {item['task']}"]))
    print_rows([[(item["ref"], "bold"), (item["state"], "red" if item["error"] else "yellow"), whose]])
    print_rows([["", item["words"]]])
    print_quoted(item["body"], indent=2, most=most)
    notes = [("Note", remark) for remark in item["remarks"]]
    facts = [("Why", item["error"]), *notes, ("Link", item["url"]), ("Answer", item["hint"])]
    print_rows(["", (label, "grey"), words] for label, words in facts if words)


def _show_result(item: Any) -> None:
    say(wrapped(item["words"]))
    if more := item["error"] or item["url"]:
        say(wrapped(more))
