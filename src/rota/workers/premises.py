"""A worker's own folder. Several workers, and a daemon, may share one computer."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count

from rota.core.clock import Clock, Instant
from rota.core.durations import DAY
from rota.core.paths import Paths
from rota.sandbox.aside import AsideStore
from rota.sandbox.upgrading import adopt
from rota.workers.undertaker import end_marked, engage_undertaker
from rota.workspace.mirror import Mirror
from rota.workspace.worktree import delete

KEPT_FOR = 30 * DAY


class Premises:
    """The first folder for this daemon that no other worker holds. It is held until the process ends."""

    def __init__(self, home: Paths, daemon: str) -> None:
        for number in count(1):
            folder = home.state / "workers" / f"{_digest(daemon)}-{number}"
            for each in (home.state, folder.parent, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            os.close(lock)
        self.number, self.paths = number, Paths(home.config, folder)
        self._marks, self._lock = folder / "marks", lock

    @asynccontextmanager
    async def occupied(self, clock: Clock) -> AsyncIterator[None]:
        await end_marked(clock, self._marks)  # The last worker's undertaker may have been killed with it.
        for folder in (self._marks, self.paths.scratch):
            shutil.rmtree(folder, ignore_errors=True)
        self._marks.mkdir()
        adopt(AsideStore(self.paths.aside), self.paths.task_folder(0).parent)
        with engage_undertaker(self._marks, self._lock):
            yield

    @contextmanager
    def marked(self, mark: str) -> Iterator[None]:
        """Processes with this mark may be alive meanwhile."""
        file = self._marks / _digest(mark)
        file.write_text(mark)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)

    def mirror(self, repository: str) -> Mirror:
        return Mirror(self.paths.state / "mirrors" / _digest(repository))

    def prune(self, now: Instant) -> None:
        """Nobody tells a worker that a task was deleted."""
        store = AsideStore(self.paths.aside)
        for folder in (*self.paths.task_folder(0).parent.glob("*/"), *self.paths.state.glob("mirrors/*/")):
            with suppress(OSError):
                if folder.is_dir() and now - folder.stat().st_mtime > KEPT_FOR and not store.left_in(folder):
                    delete(folder)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
