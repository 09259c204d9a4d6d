"""Queueing a run's answer to go out, in the transaction that ends the run."""

import re
import secrets
from contextlib import suppress
from sqlite3 import Connection
from typing import Any

from msgspec import Struct, json

from rota.connectors.connector import Action
from rota.connectors.registry import ACTIONS, ActionName, SourceTable
from rota.connectors.source import Item
from rota.core.actors import ROTA
from rota.core.ansi import LINE_CODE
from rota.core.clock import Instant
from rota.core.outcomes import Ending, Outcome
from rota.core.protocol.entries import Note, Reply, Told
from rota.core.protocol.spec import Head
from rota.core.text import printable
from rota.engine.runs.active_run import Flight
from rota.engine.runs.sanitizing import clipped, without_links
from rota.store import deliveries, entries, events, outbox, tasks
from rota.store.deliveries import Delivery, Notice
from rota.store.rows import Unreadable, from_json
from rota.store.turns import Turn

LONGEST_ANSWER = 60_000  # GitHub takes 65,536 characters, and making a text inert adds some.


class Envelope(Struct, frozen=True, omit_defaults=True):
    """All of a letter but its body. This is stored: add fields with defaults, and never repurpose one."""

    kind: ActionName
    table: SourceTable
    marker: str
    task: int | None = None
    turn: int | None = None  # The one whose answer it holds.
    event: int | None = None
    subject: str = ""
    item: Item | None = None  # A copy, since the event goes when its run is pruned.
    branch: str = ""
    change: Head | None = None
    summary: str = ""
    edited_by: str | None = None
    edited_at: Instant | None = None
    url: str | None = None  # Where it can be seen, once it is posted.

    @property
    def action(self) -> Action[Any]:
        return ACTIONS[self.kind]


def envelope_of(letter: Delivery) -> Envelope:
    return from_json(letter.details, Envelope, f"outbox item o{letter.id}")


def queue_outgoing(db: Connection, flight: Flight, ending: Ending, now: Instant) -> None:
    workflow = flight.definition.workflow
    if not flight.must_answer:
        return
    succeeded = ending.outcome is Outcome.SUCCESS
    answer = answer_of(db, flight.turn) if flight.turn else as_answer(flight.answer)
    only_if_told = workflow.notify == "run_says"  # What it chose to tell stands, however it ended.
    _send(db, flight, _told(db, flight.turn) if only_if_told else answer if succeeded else "", now)
    if workflow.then == "keep" and (only_if_told or (succeeded and answer)):
        return
    if succeeded and answer:
        note = _queue_letter(db, flight, answer, now)
    else:
        note = f"No answer goes out, because the run {'gave none' if succeeded else 'did not succeed'}."
    if flight.turn:
        entries.append(db, flight.turn, Note(note), now)


def answer_of(db: Connection, turn: Turn) -> str:
    last = next(iter(entries.since_last_reply(db, turn)), None)
    return as_answer(last.text) if isinstance(last, Reply) and not last.calls else ""


def as_answer(text: str) -> str:
    """Without a terminal's colours or the blank lines around it, and no longer than can be posted."""
    text = printable(re.sub(LINE_CODE, "", text))
    return clipped(text.rstrip().lstrip("\n"), LONGEST_ANSWER)


def _told(db: Connection, turn: Turn | None) -> str:
    stored = entries.of_turn(db, turn) if turn else ()
    return as_answer("\n\n".join(each.entry.text for each in stored if isinstance(each.entry, Told)))


def _send(db: Connection, flight: Flight, text: str, now: Instant) -> None:
    workflow = flight.definition.workflow
    if workflow.watch or workflow.gather or (flight.task and tasks.existing(db, flight.task).outside_text):
        text = without_links(text)
    for channel in dict.fromkeys(workflow.send_to if text else ()):
        deliveries.send_to(db, channel, text, flight.definition.id, flight.run, now)


def _queue_letter(db: Connection, flight: Flight, answer: str, now: Instant) -> str:
    """Return what became of it, for the transcript."""
    definition, event = flight.definition, flight.request.event
    workflow, noun = definition.workflow, ACTIONS[definition.workflow.then].noun
    envelope = _envelope(db, flight)
    if envelope is None:
        no_item = f"had no item to answer; `rota trigger {definition.name} --item ID` gives it one"
        lacking = "made no changes" if workflow.sends_changes else no_item
        return f"There is no {noun}, because the run {lacking}."
    letter = outbox.hold(db, definition.id, flight.run, envelope.subject, answer, envelope, now)
    if workflow.without_asking and not (event and outbox.is_trial(db, event)):
        outbox.approve(db, letter, ROTA.name, now)
        return f"The {noun} goes out without asking, as o{letter}."
    if workflow.notify != "never":
        deliveries.notify(db, definition.id, Notice.HELD, now)
    return f"The {noun} was put in the outbox as o{letter}."


def _envelope(db: Connection, flight: Flight) -> Envelope | None:
    workflow = flight.definition.workflow
    marker, turn = f"rota{secrets.token_hex(12)}", flight.turn.id if flight.turn else None
    if workflow.sends_changes and workflow.forge and flight.change:
        subject, (change, summary) = f"task {flight.task}", flight.change
        return Envelope(
            workflow.then,
            workflow.forge,
            marker,
            flight.task,
            turn,
            subject=subject,
            branch=_branch(db, flight, subject),
            change=change,
            summary=summary,
        )
    if not workflow.sends_changes and flight.request.event:
        event = events.get(db, flight.request.event)
        table, item = json.decode(event.source, type=SourceTable), json.decode(event.item, type=Item)
        return Envelope(workflow.then, table, marker, flight.task, turn, event.id, event.subject, item)
    return None


def _branch(db: Connection, flight: Flight, subject: str) -> str:
    """It outlasts a renaming, and its random end keeps it from any other Rota's in the same repository."""
    if earlier := outbox.latest_for(db, flight.definition.id, subject):
        with suppress(Unreadable):
            return envelope_of(earlier).branch
    name = re.sub(r"[^A-Za-z0-9_]+", "-", flight.definition.name)[:50].strip("-") or "changes"
    return f"rota/{name}-{secrets.token_hex(3)}"
