"""The system's keyring, which may be missing, locked, or waiting for a person who is not there."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import ModuleType
from typing import TypeVar

from rota.core.clock import Clock
from rota.core.errors import Refused
from rota.core.text import one_line

T = TypeVar("T")

SERVICE = "rota"


class KeyringError(Refused):
    pass


def read(item: str) -> asyncio.Future[str | None]:
    return _ask(lambda keyring: keyring.get_password(SERVICE, item))


def write(text: str) -> asyncio.Future[str]:
    """Returns the name of a new item, so that the last one is whole until the key file stops naming it."""
    item = f"keys-{os.urandom(8).hex()}"

    def store(keyring: ModuleType) -> str:
        keyring.set_password(SERVICE, item, text)
        # A keyring that has been switched off accepts everything and keeps nothing.
        if keyring.get_password(SERVICE, item) != text:
            raise OSError("it did not keep what it was given")
        return item

    return _ask(store)


def delete(item: str) -> asyncio.Future[None]:
    return _ask(lambda keyring: keyring.delete_password(SERVICE, item))


async def answer(future: asyncio.Future[T], clock: Clock, timeout: float) -> T:
    """Giving up leaves `asked` going, so a late answer can still be used."""
    done = asyncio.Event()
    future.add_done_callback(lambda _: done.set())
    timer = clock.call_later(timeout, done.set)
    try:
        await done.wait()
    finally:
        timer.cancel()
    if not future.done():
        raise KeyringError("The system keyring does not answer.")
    return future.result()


def _ask(request: Callable[[ModuleType], T]) -> asyncio.Future[T]:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            import keyring

            outcome.set_result(request(keyring))
        except Exception as error:  # Each backend has errors of its own.
            reason = one_line(str(error)).rstrip(".") or type(error).__name__
            outcome.set_exception(KeyringError(f"The system keyring failed: {reason}."))

    # Not one of the loop's own threads: it waits for those when the daemon stops.
    threading.Thread(target=run, daemon=True).start()
    future = asyncio.wrap_future(outcome)
    future.add_done_callback(_ignore_late_error)
    return future


def _ignore_late_error(future: asyncio.Future[T]) -> None:
    """A failure that comes after we gave up should not be logged as an unexpected error."""
    with contextlib.suppress(asyncio.CancelledError):
        future.exception()
