"""A service's output, kept in two files that rotate."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property, partial
from pathlib import Path

from rota.core.redaction import Redactor
from rota.system.process.logs import Log, RunLogs

log = logging.getLogger(__name__)

ROTATE_AT = 1024 * 1024


class ServiceLog:
    def __init__(self, folder: Path) -> None:
        self._files = RunLogs(folder)

    @cached_property
    def _current(self) -> int:
        return max(self._files.highest(), 1)

    def begin(self, heading: str) -> None:
        """Files turn over between starts, so that one process's screen can be rebuilt from one file."""
        try:
            if self._files.size(self._current) >= ROTATE_AT:
                self._files.remove(self._current - 1)
                self._current += 1
        except OSError as error:
            log.warning("Cannot rotate a service's log: %s", error)
        self.note(heading)

    def open(self, redactor: Redactor) -> Log:
        return self._files.open(self._current, redactor)

    def note(self, text: str) -> None:
        self._files.note(self._current, text)

    async def follow(
        self, *, live: Callable[[], bool], wake: Callable[[], Awaitable[object]]
    ) -> AsyncIterator[bytes]:
        def is_growing(file: int) -> bool:
            return file == self._current and live()

        file = self._current - 1
        while file <= self._current:
            async for piece in self._files.follow(file, live=partial(is_growing, file), wake=wake):
                yield piece
            file += 1
