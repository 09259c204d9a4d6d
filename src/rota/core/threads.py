"""Blocking work never waits for other blocking work.

asyncio's own executor has a few threads and a queue, so a few hung servers would stop everything that uses
it, name look-ups included. Each of Rota's loops is started by `run`, which replaces that executor. So
`asyncio.to_thread` is safe for any call, however long it may hang.
"""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

SHUTDOWN_GRACE = 5  # Seconds: enough for a write or a merge to end, and not long to wait for a hung server.


def run(main: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(ThreadPerCall())
        return runner.run(main)


class ThreadPerCall(ThreadPoolExecutor):  # asyncio accepts no other kind.
    """It keeps no idle thread, and a hung one does not keep the process alive."""

    def __init__(self) -> None:
        super().__init__()
        self._unfinished: set[Future[Any]] = set()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        threading.Thread(target=_call, args=(partial(fn, *args, **kwargs), future), daemon=True).start()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if wait:
            concurrent.futures.wait(self._unfinished.copy(), SHUTDOWN_GRACE)


def _call(function: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
