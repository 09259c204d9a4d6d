"""The outbox's cards."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Literal

from msgspec import Struct

from rota.core.actors import ROTA
from rota.core.text import one_line
from rota.core.versions import version_of
from rota.engine.delivery.outbox import later_turn, obstacle, title_of
from rota.engine.runs.outgoing import OutboxDetails, details_of
from rota.server.views.context import ViewContext
from rota.server.views.formatting import Moment
from rota.server.views.labels import say_actor
from rota.server.views.shapes import Need
from rota.store import deliveries, outbox, workflows
from rota.store.deliveries import Delivery, DeliveryKind
from rota.store.rows import readable

State = Literal["held", "failed", "posting", "waiting", "posted", "discarded", "superseded"]

PATIENT_ATTEMPTS = 3  # A channel that is down for a moment is not worth the person's attention.

_STATES: dict[str, State] = {
    "held": "held",
    "pending": "posting",
    "sent": "posted",
    "dropped": "discarded",
    "superseded": "superseded",
}
_TROUBLED: dict[State, State] = {"held": "failed", "posting": "waiting"}


class OutboxItemView(Struct):
    ref: str
    kind: str
    workflow: str
    subject: str
    title: str
    body: str
    error: str | None
    state: State
    words: str
    remarks: list[str]
    hint: str
    moved_on: bool
    run: int | None
    task: int | None
    branch: str | None
    url: str | None  # Where it was posted or, until then, what it answers.
    created_at: str
    edited_by: str | None
    decided_by: str | None
    decided_at: str | None
    version: str  # Sent back to post, edit or discard it.


def cards(context: ViewContext, letters: list[Delivery]) -> list[OutboxItemView]:
    envelopes = [details_of(letter) for letter in letters]
    oldest = min((each.event for each in envelopes if each.event), default=None)
    newest = outbox.versions_since(context.db, oldest) if oldest else {}

    def has_moved_on(letter: Delivery, envelope: OutboxDetails) -> bool:
        if envelope.item is None:
            return False
        left_out = outbox.version_left_out(context.db, letter.workflow or 0, envelope.subject)
        if left_out is not None:
            return left_out != envelope.item.version
        event, version = newest.get((letter.workflow or 0, envelope.subject), (0, ""))
        return event > (envelope.event or 0) and version != envelope.item.version

    moment = context.moment()
    return [
        _card(context.db, moment, *pair, has_moved_on(*pair)) for pair in zip(letters, envelopes, strict=True)
    ]


def unsettled_cards(context: ViewContext) -> list[OutboxItemView]:
    return cards(context, list(readable(outbox.unsettled(context.db), details_of)))


def outbox_needs(context: ViewContext) -> list[Need]:
    held = [
        Need(
            card.ref,
            "outbox",
            card.workflow,
            card.words,
            card.task,
            why=" ".join(filter(None, [card.error, *card.remarks])),
            detail=card.body,
            hint=f"rota outbox show|post|edit|discard {card.ref}",
            can_post=True,
            version=card.version,
        )
        for card in unsettled_cards(context)
        if card.state in ("held", "failed")
    ]
    return [*held, *_stuck_channels(context.db)]


def _card(
    db: Connection, moment: Moment, letter: Delivery, envelope: OutboxDetails, moved_on: bool
) -> OutboxItemView:
    item, ref = envelope.item, f"o{letter.id}"
    workflow, state = workflows.get(db, letter.workflow or 0).name, _STATES[letter.state]
    error = obstacle(db, letter) if state == "posting" else letter.error
    state = _TROUBLED.get(state, state) if error else state
    is_open = letter.state == "held"
    title = one_line(item.title) if item else title_of(workflow, letter.body)
    subject = one_line(item.id) if item else envelope.branch
    remarks = [envelope.action.moved_on] if moved_on and is_open else []
    if envelope.change and is_open:
        remarks.append(f"It pushes {envelope.summary}; see `rota diff {envelope.task}`.")
    if is_open and later_turn(db, letter, envelope):
        remarks.append(f"Its task has a later answer, which `rota outbox edit {ref} --latest` takes instead.")
    if envelope.edited_by:
        remarks.append(f"Edited by {say_actor(envelope.edited_by)}.")
        if is_open and (newer := outbox.newer_than(db, letter)):
            fate = _STATES[newer[0].state]
            remarks.append(
                f"It is kept for that edit, although a newer answer came (o{newer[0].id}, {fate})."
            )
    words = _say(state, _name(envelope, subject, title), envelope, letter.decided_by)
    if state == "posted" and error:
        words, error = f"{words} {error}", None
    return OutboxItemView(
        ref=ref,
        kind=envelope.kind,
        workflow=workflow,
        subject=subject,
        title=title,
        body=letter.body,
        error=error,
        state=state,
        words=words,
        remarks=remarks,
        hint=f"rota outbox post|edit|discard {ref}" if is_open else "",
        moved_on=moved_on,
        run=letter.run,
        task=envelope.task,
        branch=envelope.branch or None,
        url=envelope.url or (item.url if item else None) or None,
        created_at=moment.iso(letter.created_at),
        edited_by=envelope.edited_by,
        decided_by=letter.decided_by,
        decided_at=moment.iso_or_none(letter.decided_at),
        version=version_of(text=letter.body, commits=envelope.change, subject=moved_on),
    )


def _name(envelope: OutboxDetails, subject: str, title: str) -> str:
    what = envelope.action.describe(envelope.item, subject)
    title = title.removeprefix(f"{subject} ")
    return f"{what} ({title})" if title else what


def _say(state: State, what: str, envelope: OutboxDetails, actor: str | None) -> str:
    done = envelope.action.done
    by = f"by {say_actor(actor or '')}"
    fate = {
        "held": "waits for your yes",
        "failed": f"could not be {done}",
        "posting": f"is being {done}",
        "waiting": f"will be {done} as soon as it can be",
        "posted": f"was {done} {'without asking' if actor == ROTA.name else by}",
        "discarded": f"was discarded {by}",
        "superseded": "was superseded by a newer answer",
    }[state]
    return f"The {what} {fate}."


def message_version(message: Delivery) -> str:
    return version_of(text=message.body)


def _stuck_channels(db: Connection) -> Iterator[Need]:
    for kind, channel in deliveries.pending_targets(db):
        first = deliveries.next_for(db, kind, channel) if kind == DeliveryKind.MESSAGE else None
        if first and first.attempts >= PATIENT_ATTEMPTS:
            yield Need(
                f"o{first.id}",
                "outbox",
                workflows.get(db, first.workflow or 0).name,
                f"A message has not reached the channel {channel}. Rota keeps trying.",
                why=first.error or "",
                detail=first.body,
                hint=f"rota channel test {channel}, or rota outbox discard o{first.id}",
                version=message_version(first),
            )
