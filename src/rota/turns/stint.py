"""One stretch of a turn at work: from a `Begin` until it ends or has to wait for the person."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from rota.config.tables import Workflow
from rota.core.halt import Halt
from rota.core.outcomes import Ending
from rota.core.redaction import Redactor
from rota.protocol.entries import Note
from rota.protocol.messages import Begin
from rota.protocol.spec import Spec
from rota.store import deliveries, entries, tasks
from rota.store.deliveries import Notice
from rota.store.turns import Turn
from rota.turns.backstage import Backstage
from rota.turns.exchange import Exchange
from rota.worksite import input_folders, stints


async def stint(backstage: Backstage, turn: Turn, keys: Workflow, spec: Spec, halt: Halt) -> Ending:
    begin = Begin(spec, entries.window(backstage.store.db, turn.task))
    with _exchange(backstage, turn, keys) as exchange:
        ending = await stints.lead(
            backstage.runners, turn.task, begin, backstage.catalog.key_variables(), exchange.answer, halt
        )
    await sweep(backstage, turn, late=False)
    return ending


async def stint_on_worker(backstage: Backstage, turn: Turn, keys: Workflow, halt: Halt) -> Ending:
    db, errand = backstage.store.db, backstage.fleet.errand_of(halt)
    assignment = backstage.briefer.assignment(tasks.existing(db, turn.task), keys)
    await note(backstage, turn, f"Working on {errand.worker}.")
    inputs = await asyncio.to_thread(input_folders.read, backstage.paths.task_inputs(turn.task))
    with _exchange(backstage, turn, keys) as exchange:
        return await errand.converse(assignment, entries.window(db, turn.task), inputs, exchange.answer, halt)


async def sweep(backstage: Backstage, turn: Turn, *, late: bool = True) -> None:
    if found := await stints.sweep(backstage.paths, turn.task, late=late):
        await note(backstage, turn, found)
        task, now = tasks.existing(backstage.store.db, turn.task), backstage.clock.now()
        if backstage.briefer.current_keys(task).notify != "never":
            await backstage.store.soon(lambda db: deliveries.notify(db, task.workflow, Notice.SET_ASIDE, now))


async def note(backstage: Backstage, turn: Turn, text: str, secrets: tuple[str, ...] = ()) -> None:
    entry = Note(Redactor(secrets).text(text))
    await backstage.store.soon(lambda db: entries.append(db, turn, entry, backstage.clock.now()))


@contextmanager
def _exchange(backstage: Backstage, turn: Turn, keys: Workflow) -> Iterator[Exchange]:
    try:
        yield Exchange(backstage, turn, keys)
    finally:
        backstage.drafts.clear(turn.id)
        backstage.treasury.release(turn)
