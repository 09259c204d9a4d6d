"""Our end of a program's terminal: its keyboard, its size, and the answers that a real one would give."""

import asyncio
import os
import re
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from rota.core.signal import Signal


class Size(NamedTuple):
    rows: int
    columns: int


FIRST_SIZE = Size(24, 80)
TERMINAL_TYPE = "xterm-256color"

_MOST_UNREAD = 1024 * 1024
_LONGEST_QUERY = 24
_QUERY = re.compile(
    rb"\x1b(?:\[(?:(?P<row>\d{1,5});(?P<column>\d{1,5})H\x1b\[)?(?P<private>\??)6n"
    rb"|\[\?(?P<mode>\d{1,5})\$p|(?P<plain>\[>?0?c|\[5n|\[18t|\]1[01];\?)(?:\x07|\x1b\\)?)"
)
_ANSWERS = {
    b"[c": b"\x1b[?62;22c",  # A VT220 with colour.
    b"[0c": b"\x1b[?62;22c",
    b"[>c": b"\x1b[>1;0;0c",
    b"[>0c": b"\x1b[>1;0;0c",
    b"[5n": b"\x1b[0n",
    b"]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}


class Terminal:
    """Queries are answered here and never by a viewer, so each gets one answer however many watch."""

    def __init__(self, descriptor: int, on_output: Callable[[bytes], object]) -> None:
        self.size = FIRST_SIZE
        self.is_open = True
        self.closed = Signal()
        self.find_cursor: Callable[[], tuple[int, int]] | None = None  # Row and column, from 1.
        self._descriptor, self._on_output = descriptor, on_output
        self._unread = bytearray()
        self._recent = b""  # Where a query may have begun.

    def feed(self, chunk: bytes) -> None:
        data, passed_on, answered = self._recent + chunk, len(self._recent), 0
        for query in _QUERY.finditer(data):
            self._on_output(data[passed_on : query.end()])  # First, so that the cursor is where it then was.
            passed_on = answered = query.end()
            self.type(self._answer(query))
        if passed_on < len(data):
            self._on_output(data[passed_on:])
        self._recent = data[max(answered, len(data) - _LONGEST_QUERY) :]

    def type(self, keys: bytes) -> None:
        """Never waits. Keys are dropped once the program has left a megabyte of them unread."""
        if self.is_open and len(self._unread) < _MOST_UNREAD:
            was_blocked = bool(self._unread)
            self._unread += keys
            if not was_blocked:
                self._deliver()

    def resize(self, size: Size) -> None:
        if self.is_open:
            self.size = size
            with suppress(termios.error):  # It was hung up a moment ago.
                termios.tcsetwinsize(self._descriptor, size)

    def close(self) -> None:
        """The descriptor stays the child's to close."""
        self.is_open = False
        asyncio.get_running_loop().remove_writer(self._descriptor)
        self.closed.send()

    def _deliver(self) -> None:
        try:
            del self._unread[: os.write(self._descriptor, self._unread)]
        except BlockingIOError:
            pass
        except OSError:
            self._unread.clear()
        if self._unread:
            asyncio.get_running_loop().add_writer(self._descriptor, self._deliver)
        else:
            asyncio.get_running_loop().remove_writer(self._descriptor)

    def _answer(self, query: re.Match[bytes]) -> bytes:
        if query["mode"]:
            return b"\x1b[?%b;0$y" % query["mode"]  # Not recognised.
        if query["plain"] == b"[18t":
            return b"\x1b[8;%d;%dt" % self.size
        if query["plain"]:
            return _ANSWERS[query["plain"]]
        return b"\x1b[%b%d;%dR" % (query["private"], *self._cursor(query))

    def _cursor(self, query: re.Match[bytes]) -> tuple[int, int]:
        if self.find_cursor:
            return self.find_cursor()
        if query["row"]:  # How a program measures the screen: it moves far away and asks where it is.
            return min(int(query["row"]), self.size.rows), min(int(query["column"]), self.size.columns)
        return self.size.rows, 1
