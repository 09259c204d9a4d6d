"""Ending work early, and remembering why."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rota.core.clock import Clock
from rota.core.outcomes import RunResult
from rota.core.signal import Signal

T = TypeVar("T")


class CancelToken:
    """Unlike cancelling a task, it lets the work wait for its processes to go. The first cause wins."""

    def __init__(self) -> None:
        self.ending: RunResult | None = None
        self._stops: list[Callable[[], object]] = []

    def __call__(self, ending: RunResult) -> None:
        if self.ending is None:
            self.ending = ending
            for stop in list(self._stops):
                stop()

    @contextmanager
    def through(self, stop: Callable[[], object]) -> Iterator[None]:
        """Say how to stop what happens inside."""
        if self.ending:
            stop()
        self._stops.append(stop)
        try:
            yield
        finally:
            self._stops.remove(stop)

    async def cancelling(self, work: Coroutine[Any, Any, T]) -> T | None:
        """For work that is safe to cancel. None means that it was cancelled."""
        task = asyncio.create_task(work)
        try:
            with self.through(task.cancel):
                await asyncio.wait([task])
        finally:
            task.cancel()
        return None if task.cancelled() else task.result()

    async def wait(self, signal: Signal, holds: Callable[[], object]) -> None:
        """Return once it holds, or on cancellation."""
        with self.through(signal.send):
            await signal.until(lambda: self.ending or holds())

    @contextmanager
    def after(self, clock: Clock, seconds: float | None, ending: RunResult) -> Iterator[None]:
        """Cancel if what happens inside takes longer than this."""
        timer = None if seconds is None else clock.call_later(max(seconds, 0), lambda: self(ending))
        try:
            yield
        finally:
            if timer:
                timer.cancel()
