"""Telling the person, once, when runs wait and no worker comes."""

from collections.abc import Callable

from rota.core.clock import Clock
from rota.core.durations import MINUTE
from rota.execution.remote.pool import WorkerPool
from rota.store import deliveries, runs
from rota.store.database import Store
from rota.store.deliveries import Notice

LONG_WAIT = 10 * MINUTE


class WorkerMonitor:
    """It goes by claims, so it also notices Temporal being down, and workers that cannot reach the daemon."""

    def __init__(
        self, store: Store, clock: Clock, worker_pool: WorkerPool, queue_of: Callable[[int], str | None]
    ) -> None:
        self._store, self._clock, self._worker_pool, self._queue_of = store, clock, worker_pool, queue_of
        self._since: dict[str, float] = {}  # By queue.
        self._told: set[str] = set()
        worker_pool.changed.listen(self._note_claims)

    def tick(self) -> None:
        now = self._clock.awake()
        unserved = {job.queue for job in self._worker_pool.jobs.values()} - self._served()
        self._since = {queue: self._since.get(queue, now) for queue in unserved - self._told}
        if overdue := {queue for queue, since in self._since.items() if now - since >= LONG_WAIT}:
            self._tell(overdue)
            self._told |= overdue

    def _tell(self, queues: set[str]) -> None:
        with self._store.transaction() as db:
            for workflow in {run.workflow for run in runs.waiting_for_a_worker(db)}:
                if self._queue_of(workflow) in queues:
                    deliveries.notify(db, workflow, Notice.NO_WORKER, self._clock.now())

    def _note_claims(self) -> None:
        if self._since or self._told:
            for queue in self._served():
                self._since.pop(queue, None)
                self._told.discard(queue)

    def _served(self) -> set[str]:
        return {job.queue for job in self._worker_pool.jobs.values() if job.worker}
