"""Offering work to the queues' workers.

Nothing has begun until a worker claims an errand, so an offer may be dropped and made again at any time.
From then on it is never offered again.
"""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rota.config.tables import TemporalTable
from rota.core.cancellation import Halt
from rota.core.clock import Clock, Instant, within
from rota.core.concurrency import Background
from rota.core.errors import Forbidden, Invalid, NotFound, RotaError
from rota.core.signal import Signal
from rota.execution.backend import WorkId
from rota.execution.remote.job import Errand
from rota.execution.resources import Equipment
from rota.execution.temporal.connecting import Unreachable, api_key, connect

if TYPE_CHECKING:
    from temporalio.client import Client

log = logging.getLogger(__name__)

MOST_OFFERS = 200  # To one queue at once. Further runs wait in the daemon.
TRY_AGAIN_AFTER = 1
LONGEST_LOOK = 3


class Fleet:
    def __init__(self, clock: Clock, equipment: Equipment) -> None:
        self._clock, self._equipment = clock, equipment
        self.changed = Signal()
        self.trouble: str | None = None  # Why Temporal cannot be used, until it can.
        self.errands: dict[WorkId, Errand] = {}
        self._connection: tuple[TemporalTable, Client] | None = None
        self._connecting = asyncio.Lock()
        self._background = Background()

    def offer_only(self, queues: Mapping[int, str]) -> None:
        """These queued runs, oldest first, would start if they had a worker, and no others would."""
        for work, errand in list(self.errands.items()):
            if errand.is_offer and queues.get(work.number) != errand.queue:
                self.release(work)
        offered: Counter[str] = Counter()
        for run, queue in queues.items():
            offered[queue] += 1
            if offered[queue] <= MOST_OFFERS and (work := WorkId("run", run)) not in self.errands:
                self._offer(work, queue).is_offer = True

    def claimant_of(self, run: int | None) -> str | None:
        """The worker that has claimed this queued run."""
        errand = self.errands.get(WorkId("run", run or 0))
        return errand.worker if errand and errand.is_offer else None

    def claimed_offers(self) -> list[int]:
        return [work.number for work, errand in self.errands.items() if errand.is_offer and errand.worker]

    def take(self, work: WorkId, halt: Halt) -> None:
        """The work has started, so losing its worker now halts it."""
        if errand := self.errands.get(work):
            errand.is_offer, errand.halt = False, halt

    async def wait_and_take(self, queue: str, work: WorkId, halt: Halt) -> str | None:
        """Return the worker's name, once there is one or on a halt."""

        def worker() -> str | None:
            return self.errands[work].worker if work in self.errands else None

        while not (halt.ending or worker()):
            if work not in self.errands:
                self._offer(work, queue)
            await halt.wait(self.changed, lambda: work not in self.errands or worker())
        self.take(work, halt)
        return worker()

    def release(self, work: WorkId) -> None:
        if errand := self.errands.pop(work, None):
            errand.halt = None
            errand.over.set()

    def claim(self, ticket: str, worker: str, queue: str | None) -> Errand:
        """`queue` is the only one that this worker may serve, if its credential has one."""
        errand = next((each for each in self.errands.values() if each.ticket == ticket), None)
        if errand is None or errand.worker:
            raise NotFound("That ticket is not on offer.")
        if queue not in (None, errand.queue):
            raise Forbidden(f"This worker was enrolled for the queue {queue}, and no other.")
        errand.worker = worker
        self.changed.send()
        return errand

    def lose(self, errand: Errand) -> None:
        """Work that had taken it up is interrupted. Any other is offered afresh."""
        errand.lose()
        if errand.halt is None:
            self.errands = {work: each for work, each in self.errands.items() if each is not errand}
            self.changed.send()

    async def pollers(self, queue: str) -> dict[str, Instant]:
        """When each of its workers last asked for work. It answers promptly, even if Temporal does not."""
        try:
            async with within(self._clock, LONGEST_LOOK):
                return await self._pollers(queue)
        except TimeoutError:
            raise RotaError(self.trouble or "Temporal does not answer yet.") from None

    async def _pollers(self, queue: str) -> dict[str, Instant]:
        table, client = await self._connected()
        from rota.execution.temporal import tickets

        try:
            return await tickets.pollers(client, queue)
        except tickets.Trouble as error:
            raise Unreachable(table, error) from None

    async def close(self) -> None:
        for work in list(self.errands):
            self.release(work)
        await self._background.finish()

    def _offer(self, work: WorkId, queue: str) -> Errand:
        self.errands[work] = errand = Errand(queue, self._equipment)
        self._background.start(self._see_through(errand))
        return errand

    async def _see_through(self, errand: Errand) -> None:
        following = asyncio.create_task(self._follow(errand))
        await errand.over.wait()
        following.cancel()
        if errand.ticket and not errand.worker and self._connection:
            from rota.execution.temporal import tickets

            await tickets.withdraw(self._connection[1], errand.ticket)

    async def _follow(self, errand: Errand) -> None:
        while True:
            try:
                await self._through_temporal(errand)
            except RotaError as error:
                self._note(str(error))
            else:
                if errand.worker:  # Temporal has given up on it.
                    return self.lose(errand)
                errand.ticket = None  # Whoever was handed it never came.
            await self._clock.sleep(TRY_AGAIN_AFTER)

    async def _through_temporal(self, errand: Errand) -> None:
        table, client = await self._connected()
        from rota.execution.temporal import tickets

        errand.ticket = errand.ticket or f"rota-{secrets.token_hex(16)}"
        try:
            if not errand.worker:
                await tickets.offer(client, errand.queue, errand.ticket)
                self._note(None)
            await tickets.until_over(client, errand.ticket)
        except tickets.Trouble as error:
            raise Unreachable(table, error) from None

    async def _connected(self) -> "tuple[TemporalTable, Client]":
        async with self._connecting:
            if (table := self._equipment.config.temporal) is None:
                raise Invalid("There is no [temporal] table any more. Put it back.")
            if not (self._connection and self._connection[0] == table):
                self._connection = table, await connect(table, self._equipment.keychain, "rota-daemon")
            self._connection[1].api_key = api_key(
                table, self._equipment.keychain
            )  # It may have been replaced.
            return self._connection

    def _note(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            log.warning("%s", trouble)
        self.trouble = trouble
