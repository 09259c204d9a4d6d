"""A limit on work at once that slow work cannot use up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from rota.core.clock import Clock


class Pacer:
    """A semaphore whose holders stop counting after `longest` seconds, and carry on."""

    def __init__(self, clock: Clock, at_once: int, longest: float) -> None:
        self._clock, self._longest = clock, longest
        self._places = asyncio.Semaphore(at_once)  # noqa: TID251

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._places.acquire()
        with ExitStack() as place:
            place.callback(self._places.release)
            place.callback(self._clock.call_later(self._longest, place.close).cancel)
            yield
