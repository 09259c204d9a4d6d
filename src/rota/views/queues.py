"""The queues that workflows run on, and their workers."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from rota.core.errors import RotaError
from rota.core.text import count, listed, one_line, some
from rota.definitions.catalog import Definition
from rota.engine.engine import Engine
from rota.store import runs
from rota.views.moment import Moment
from rota.views.shapes import QueueView, WorkerView

SILENT_AFTER = 75  # A worker's request for work lasts a minute, and it then makes another.


def queue_names(engine: Engine) -> list[str]:
    """A turn that has begun keeps its queue, even if no workflow names it any more."""
    named = {each.workflow.run_on for each in engine.catalog.by_id.values()}
    return sorted(filter(None, named | {each.queue for each in engine.fleet.errands.values()}))


async def queue_views(engine: Engine) -> list[QueueView]:
    known, stuck = engine.catalog.by_id, runs.waiting_for_a_worker(engine.store.db)
    waiting = Counter(known[run.workflow].workflow.run_on for run in stuck if run.workflow in known)
    return await asyncio.gather(*(_queue_view(engine, name, waiting[name]) for name in queue_names(engine)))


def say_wait_for_worker(engine: Engine, definition: Definition) -> Iterator[str]:
    fleet, queue = engine.fleet, definition.workflow.run_on
    if queue and runs.waiting_for_a_worker(engine.store.db, definition.id):
        busy = sorted({each.worker for each in fleet.errands.values() if each.queue == queue and each.worker})
        cause = f"All are busy: {some(busy)}." if busy else f"None has come. {_start_one(queue)}"
        yield f"A run waits for a worker of the queue {queue}. {fleet.trouble or cause}"


def _start_one(queue: str) -> str:
    return f"Start one with `rota worker {queue}`."


async def _queue_view(engine: Engine, queue: str, runs_waiting: int) -> QueueView:
    fleet, moment, error = engine.fleet, Moment.of(engine), None
    try:
        seen = await fleet.pollers(queue)
    except RotaError as failure:
        seen, error = {}, str(failure)
    busy = Counter(errand.worker for errand in fleet.errands.values() if errand.queue == queue)
    waiting = max(busy.pop(None, 0), runs_waiting)
    live = {name: at for name, at in seen.items() if moment.now - at < SILENT_AFTER}
    live |= {str(name): moment.now for name in busy}
    workers = [
        WorkerView(
            one_line(name, 64), busy[name], moment.iso(at), count(busy[name], "run") if busy[name] else "idle"
        )
        for name, at in sorted(live.items())
    ]
    trouble = error or ("" if workers else f"No worker. {_start_one(queue)}")
    waiting_words = f"{count(waiting, 'run')} waiting." if waiting else ""
    who = trouble or f"{listed(f'{each.name} ({each.words})' for each in workers)}."
    return QueueView(queue, workers, waiting, error, f"{who} {waiting_words}".strip(), trouble, waiting_words)
