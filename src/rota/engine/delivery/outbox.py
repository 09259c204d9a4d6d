"""Posting a letter, once: each attempt is committed first, and any later one looks before it posts."""

import asyncio
import logging
import math
from functools import partial
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from rota.config.tables import Workflow
from rota.connectors.registry import SourceTable
from rota.connectors.source import Letter, Source, Throttled, Unclear
from rota.core.actors import ROTA
from rota.core.clock import Clock
from rota.core.deadlines import within
from rota.core.durations import HOUR, MINUTE, say_duration
from rota.core.errors import Refused, RotaError
from rota.core.redaction import Redactor
from rota.core.text import one_line
from rota.engine.catalog import Catalog
from rota.engine.delivery.worker import Carrier, Undelivered
from rota.engine.runs import sanitizing
from rota.engine.runs.inputs import item_as_found
from rota.engine.runs.outgoing import Envelope, envelope_of
from rota.engine.sources.opening import Sources
from rota.secrets.keychain import Locked
from rota.store import deliveries, outbox, workflows
from rota.store.database import Store
from rota.store.deliveries import Delivery, Notice

log = logging.getLogger(__name__)

LONGEST_ATTEMPT = 10 * MINUTE

_LOOKS_FIRST = "Posting it again looks for it first, so it cannot appear twice."
_MAY_LACK_THE_EDIT = "An earlier attempt had arrived, and it stands. Check that your edit is in it."


def letters(store: Store, clock: Clock, catalog: Catalog, sources: Sources) -> Carrier:
    return Carrier(
        partial(_send, store, clock, catalog, sources),
        math.inf,
        catalog.equipment.keychain.changed,
        keeps_records=True,
    )


async def _send(store: Store, clock: Clock, catalog: Catalog, sources: Sources, delivery: Delivery) -> None:
    if not await store.soon(lambda db: outbox.begin_attempt(db, delivery.id)):
        return
    hide = Redactor(catalog.equipment.secrets()).text
    too_slow = RotaError(f"Posting took more than {say_duration(LONGEST_ATTEMPT)}. {_LOOKS_FIRST}")
    try:
        async with within(clock, LONGEST_ATTEMPT, too_slow):
            url, was_there = await _attempt(store, catalog, sources, delivery)
    except Locked as error:
        raise Undelivered(str(error), wait=HOUR) from None
    except Throttled as error:
        raise Undelivered(hide(str(error)), wait=error.seconds) from None
    except RotaError as error:
        await store.soon(partial(_fail, clock, catalog, delivery, one_line(hide(str(error)), 1000)))
    except Exception as error:
        log.exception("Unexpected error in delivery %d", delivery.id)
        words = f"Rota met an unexpected {type(error).__name__}; see its log. {_LOOKS_FIRST}"
        await store.soon(partial(_fail, clock, catalog, delivery, words))
    else:
        envelope = replace(envelope_of(delivery), url=url)
        doubt = _MAY_LACK_THE_EDIT if was_there and envelope.edited_by else None
        await store.soon(lambda db: outbox.note_posted(db, delivery.id, envelope, doubt))


async def _attempt(store: Store, catalog: Catalog, sources: Sources, delivery: Delivery) -> tuple[str, bool]:
    """Where it is, and whether an earlier attempt put it there."""
    assert delivery.workflow is not None
    envelope, keys = envelope_of(delivery), _current_keys(catalog, delivery)
    source = await sources.open(_current_table(catalog, sources, delivery, envelope), delivery.workflow, keys)
    name = workflows.get(store.db, delivery.workflow).name
    known = Redactor(catalog.equipment.secrets())
    body = known.text(delivery.body)
    envelope = replace(envelope, item=envelope.item and item_as_found(envelope.item, known))
    letter = await asyncio.to_thread(_letter, envelope, name, body)
    if delivery.attempts and (url := await source.find(letter)) is not None:
        return url, True
    if delivery.decided_by == ROTA.name and not keys.without_asking:
        raise Refused("Its workflow no longer posts without asking, so it waits for your yes.")
    return await _post(source, letter), False


async def _post(source: Source[Any], letter: Letter) -> str:
    try:
        return await source.post(letter)
    except Unclear as doubt:
        try:
            url = await source.find(letter)
        except RotaError:
            url = None
        if url is None:  # It may yet be on its way, so to try again at once could post it twice.
            raise RotaError(f"{doubt} {_LOOKS_FIRST}") from None
        return url


def _letter(envelope: Envelope, workflow: str, body: str) -> Letter:
    if envelope.action.is_private:
        return Letter(envelope.kind, body, envelope.marker, envelope.item)
    title = sanitizing.as_plain_text(title_of(workflow, body)) if envelope.change else ""
    return Letter(
        envelope.kind,
        sanitizing.for_a_forge(body),
        envelope.marker,
        envelope.item,
        title,
        envelope.branch,
        envelope.change,
    )


def title_of(workflow: str, body: str) -> str:
    """A pull request's: the heading that the answer opens with, if it has one."""
    hashes, _, heading = body.partition("\n")[0].partition(" ")
    is_heading = set(hashes) == {"#"} and heading.strip()
    return one_line(heading if is_heading else f"Changes from {workflow}", 120)


def _current_keys(catalog: Catalog, delivery: Delivery) -> Workflow:
    definition = catalog.by_id.get(delivery.workflow or 0)
    return definition.workflow if definition else Workflow()


def _current_table(catalog: Catalog, sources: Sources, delivery: Delivery, envelope: Envelope) -> SourceTable:
    """The same place, with whichever key the workflow names for it now."""
    table, definition = envelope.table, catalog.by_id.get(delivery.workflow or 0)
    if definition is None:
        return table
    current: SourceTable | None = definition.workflow.forge
    if envelope.item:
        current = sources.watched_for(definition, envelope.subject)
    return table.with_key_of(current) if current else table


def _fail(clock: Clock, catalog: Catalog, delivery: Delivery, words: str, db: Connection) -> None:
    if outbox.hold_again(db, delivery, words) and _current_keys(catalog, delivery).notify != "never":
        deliveries.notify(db, delivery.workflow, Notice.UNPOSTED, clock.now())
