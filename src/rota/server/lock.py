"""One daemon for each state folder."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)


@contextmanager
def holding(path: Path, if_held: Exception | None = None) -> Iterator[None]:
    """Wait for the lock, or raise `if_held`. The kernel frees it however its holder ends."""
    with open(os.open(path, os.O_CREAT | os.O_RDWR, 0o600), "r+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if if_held:
                raise if_held from None
            log.info(
                "Another daemon (process %s) is running. Waiting to take over.", file.read().decode().strip()
            )
            fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        file.write(f"{os.getpid()}\n".encode())
        file.truncate()
        yield
