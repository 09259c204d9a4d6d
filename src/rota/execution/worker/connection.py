"""A worker's end of one job's socket."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import msgpack
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from rota.core.cancellation import CancelToken
from rota.core.concurrency import Background, first_to_end
from rota.core.outcomes import Outcome, RunResult
from rota.execution.messages import Finished, FromWorker, Order, Stop, ToWorker

T = TypeVar("T")

_UNSENT = 16
_STOPPED = RunResult(Outcome.CANCELLED)
_ORDERS = msgpack.Decoder(ToWorker)


class JobConnection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._reports: asyncio.Queue[FromWorker] = asyncio.Queue()
        self._answers: asyncio.Queue[ToWorker] = asyncio.Queue()
        self._drained: Callable[[], object] | None = None
        self._cancel, self._work, self._is_open = CancelToken(), Background(), True

    async def serve(
        self, execute: Callable[[Order, "JobConnection", CancelToken], Coroutine[Any, Any, Finished]]
    ) -> None:
        """Until the socket closes or this is cancelled, and then until the current work has stopped."""

        async def run_order(order: Order, cancel: CancelToken) -> None:
            try:
                self.send(await execute(order, self, cancel))
            except Exception as error:
                self.send(
                    Finished(
                        Outcome.FAILED, f"The worker met an unexpected {type(error).__name__}; see its log."
                    )
                )
                raise

        async def listen() -> None:
            async for data in self._socket:
                match _ORDERS.decode(data):  # type: ignore[arg-type]
                    case Order() as order:
                        self._cancel = CancelToken()
                        self._work.start(run_order(order, self._cancel))
                    case Stop():
                        self._cancel(_STOPPED)
                    case answer:
                        self._answers.put_nowait(answer)

        try:
            with suppress(ConnectionClosed):
                await first_to_end(listen(), self._report())
        finally:
            self._is_open = False
            self._cancel(_STOPPED)
            self._note_drained()
            await self._work.finish()

    def send(self, report: FromWorker) -> bool:
        """Return False when the socket is falling behind."""
        if self._is_open:
            self._reports.put_nowait(report)
        return not self._is_open or self._reports.qsize() < _UNSENT

    def when_drained(self, callback: Callable[[], object]) -> None:
        self._drained = callback

    async def answer(self, *expected: type[T]) -> T:
        answer = await self._answers.get()
        if not isinstance(answer, expected):
            raise TypeError(f"The daemon sent an unexpected {type(answer).__name__}.")
        return answer

    async def _report(self) -> None:
        while True:
            await self._socket.send(msgpack.encode(await self._reports.get()))
            if self._reports.empty():
                self._note_drained()

    def _note_drained(self) -> None:
        if callback := self._drained:
            self._drained = None
            callback()
