"""Works through the deliveries: in order for each target, and no target waits for another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from rota.core.clock import Clock
from rota.core.concurrency import Background
from rota.core.durations import MINUTE
from rota.core.errors import RotaError
from rota.core.signal import Signal
from rota.store import deliveries
from rota.store.database import Store
from rota.store.deliveries import Delivery, DeliveryKind, Notice

log = logging.getLogger(__name__)


class Undelivered(RotaError):
    """It may work later."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # Seconds, when the other side has named them.


class Sender(NamedTuple):
    send: Callable[[Delivery], Awaitable[None]]
    stale_after: float  # Seconds after which it would mislead more than inform.
    retry_on: Signal | None = None  # Sent when an obstacle may have gone, to retry at once.
    records_result: bool = False  # Whether `send` itself records how a delivery ended.


class DeliveryWorker:
    def __init__(self, store: Store, clock: Clock, senders: Mapping[DeliveryKind, Sender]) -> None:
        self._store, self._clock, self._senders = store, clock, senders
        self._busy: set[tuple[str, str]] = set()
        self._background = Background()

    def start(self) -> None:
        self._background.start(self._watch())

    async def close(self) -> None:
        await self._background.cancel()

    async def _watch(self) -> None:
        while True:
            for route in set(deliveries.pending_targets(self._store.db)) - self._busy:
                self._busy.add(route)
                self._background.start(self._work_through(route))
            await self._store.changed.next()

    async def _work_through(self, route: tuple[str, str]) -> None:
        while delivery := deliveries.next_for(self._store.db, *route):
            await self._attempt(delivery)
        self._busy.discard(route)

    async def _attempt(self, delivery: Delivery) -> None:
        sender = self._senders[delivery.kind]
        if self._clock.now() - delivery.created_at > sender.stale_after:
            await self._store.write_batched(partial(self._give_up, delivery))
            return
        retry_on = (sender.retry_on or Signal()).next()
        try:
            await sender.send(delivery)
        except Undelivered as error:
            await self._wait_to_retry(delivery, error, retry_on)
        except Exception as error:
            log.exception("Unexpected error in delivery %d", delivery.id)
            await self._wait_to_retry(delivery, Undelivered(type(error).__name__), retry_on)
        else:
            if not sender.records_result:
                await self._store.write_batched(lambda db: deliveries.finish(db, delivery, "sent"))
        finally:
            retry_on.cancel()

    def _give_up(self, delivery: Delivery, db: Connection) -> None:
        deliveries.finish(db, delivery, "dropped")
        if delivery.kind is DeliveryKind.MESSAGE:  # Or it would leave Needs you as if it had arrived.
            deliveries.notify(db, delivery.workflow, Notice.UNSENT, self._clock.now())

    async def _wait_to_retry(
        self, delivery: Delivery, why: Undelivered, retry_on: asyncio.Future[None]
    ) -> None:
        store = self._store
        await store.write_batched(lambda db: deliveries.note_failure(db, delivery, str(why)))
        due = asyncio.Event()
        retry_on.add_done_callback(lambda _: due.set())
        timer = self._clock.call_later(
            why.wait or min(5 * 2 ** min(delivery.attempts, 10), 15 * MINUTE), due.set
        )
        discarded = asyncio.create_task(
            store.changed.until(lambda: not deliveries.is_pending(store.db, delivery.id))
        )
        discarded.add_done_callback(lambda _: due.set())
        try:
            await due.wait()
        finally:
            timer.cancel()
            discarded.cancel()
