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
_PATIENCE = 11 * 60  # The daemon gives up on an attempt first.


@command(JSON, examples=("rota outbox",))
def outbox(args: Namespace) -> None:
    """List the reviews, drafts and pull requests that wait to go out."""
    cards = Client().get("outbox")
    remember({card["ref"]: card["version"] for card in cards})
    report(args, cards, _show_all)


@command(_REF, JSON, examples=("rota outbox show o12",))
def outbox_show(args: Namespace) -> None:
    """Show one in full or, if it has left the outbox, what became of it."""
    _report_card(args, Client().get("outbox", args.ref))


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

    client = Client(timeout=_PATIENCE)

    version = last_shown(args.ref, "o")

    def save(text: str) -> Any:
        return client.patch("outbox", args.ref, body=text, version=version)

    if args.latest:
        if (card := client.get("outbox", args.ref))["edited_by"]:
            confirm_replacing(f"The text of {card['ref']} was edited, and that edit would be lost.")
        card = client.patch("outbox", args.ref, latest=True, version=version)
    elif args.stdin:
        card = save(read_input())
    else:
        card = client.get("outbox", args.ref)
        version = card["version"]
        card = edit_text(card["body"] + "\n", f"{card['ref']}.md", save) or card
    _report_card(args, card)


@command(_REF, JSON, examples=("rota outbox post o12",))
def outbox_post(args: Namespace) -> None:
    """Post it, and wait to hear how that went. If it fails, it stays in the outbox with the reason.

    It is refused if it has changed since `rota outbox` or `rota needs` last showed it.
    """
    posted = Client(timeout=_PATIENCE).post("outbox", args.ref, "post", version=last_shown(args.ref, "o"))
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
    report(args, Client(timeout=_PATIENCE).post("channels", args.name, "test"))


def _declare_text(group: Any) -> None:
    group.add_argument("--stdin", action="store_true", help="Read the new text from standard input.")
    group.add_argument(
        "--latest", action="store_true", help="Take the answer to your latest reply in its task."
    )


def _report_card(args: Namespace, card: Any) -> None:
    remember({card["ref"]: card["version"]})
    report(args, card, _show)


def _show_all(cards: Any) -> None:
    if not cards:
        say("The outbox is empty.")
    for number, card in enumerate(cards):
        if number:
            say()
        _show(card, _PREVIEW_LINES)


def _show(card: Any, most: int | None = None) -> None:
    whose = ", ".join(filter(None, [card["workflow"], card["task"] and f"task {card['task']}"]))
    print_rows([[(card["ref"], "bold"), (card["state"], "red" if card["error"] else "yellow"), whose]])
    print_rows([["", card["words"]]])
    print_quoted(card["body"], indent=2, most=most)
    notes = [("Note", remark) for remark in card["remarks"]]
    facts = [("Why", card["error"]), *notes, ("Link", card["url"]), ("Answer", card["hint"])]
    print_rows(["", (label, "grey"), words] for label, words in facts if words)


def _show_result(card: Any) -> None:
    say(wrapped(card["words"]))
    if more := card["error"] or card["url"]:
        say(wrapped(more))
