"""A file that keeps the head and the tail of all that is appended to it.

It is a plain file until it is full. Then the part after the head is reused as a ring, and a last line
counts the bytes ever appended. Nothing is copied or held in memory, so the file is right at every moment.
"""

import os
from pathlib import Path
from typing import Self

HEAD = 1024 * 1024
TAIL = 4 * 1024 * 1024

_STEP = 64 * 1024
_RING = TAIL + _STEP  # The spare step takes a write that a crash keeps from being counted.
_FULL = HEAD + _RING
_COUNT = b"\n%020d\n"
_COUNT_SIZE = len(_COUNT % 0)


class BoundedFile:
    """Positions count every byte ever appended, including those that are no longer kept."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    def for_reading(cls, path: Path) -> Self | None:
        try:
            return cls(os.open(path, os.O_RDONLY))
        except FileNotFoundError:
            return None

    @classmethod
    def for_appending(cls, path: Path) -> Self:
        return cls(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))

    def close(self) -> None:
        os.close(self._descriptor)

    def end(self) -> int:
        size = os.fstat(self._descriptor).st_size
        if size <= _FULL:
            return size
        count = os.pread(self._descriptor, _COUNT_SIZE, _FULL).strip()
        return max(int(count), _FULL) if count.isdigit() else _FULL  # A power cut can leave it blank.

    def append(self, data: bytes) -> None:
        end, rest = self.end(), memoryview(data)
        while rest:
            offset = _offset(end)
            written = os.pwrite(self._descriptor, rest[: min(_STEP, _FULL - offset)], offset)
            end, rest = end + written, rest[written:]
            if end > _FULL:
                os.pwrite(self._descriptor, _COUNT % end, _FULL)

    def read(self, position: int) -> tuple[int, bytes]:
        """The next piece that is still kept, and the position at which it begins."""
        end = self.end()
        if position >= HEAD:
            position = max(position, end - TAIL)
        offset = _offset(position)
        size = min(_STEP, end - position, (HEAD if position < HEAD else _FULL) - offset)
        return position, os.pread(self._descriptor, max(size, 0), offset)


def _offset(position: int) -> int:
    return position if position < HEAD else HEAD + (position - HEAD) % _RING
