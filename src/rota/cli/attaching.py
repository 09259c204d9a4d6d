"""Lending this terminal to a program that the daemon runs, and taking it back."""

import asyncio
import json
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from rota.cli.painting import Painter
from rota.client.terminals import attached
from rota.core import threads
from rota.core.clock import Clock

_HINT_TIME = 5
_LARGEST_SIDE = 1000
_CTRL_C = b"\x03"


class Chord:
    """A control key and then `d`. That key twice sends it once."""

    def __init__(self, letter: str) -> None:
        self.words = f"Ctrl-{letter.upper()} then d"
        self.is_struck = False
        self._prefix, self._begun = ord(letter.upper()) & 0x1F, False

    def sift(self, typed: bytes) -> bytes:
        """The keys that are meant for the program."""
        keys = bytearray()
        for key in typed:
            begun, self._begun = self._begun, key == self._prefix and not self._begun
            if begun and key in b"dD\x04":
                self.is_struck = True
                break
            if begun and key != self._prefix:
                keys.append(self._prefix)
            if not self._begun:
                keys.append(key)
        return bytes(keys)


def attach(route: tuple[str, str | int], chord: Chord, *, read_only: bool) -> bool:
    """Return True if the program ended, and False if the person left."""

    async def visit() -> bool:
        async with attached(*route, "screen" if read_only else "terminal", query=_size()) as connection:
            return await _Visit(connection, chord, read_only).stay()

    return threads.run(visit())


class _Visit:
    def __init__(self, connection: ClientConnection, chord: Chord, read_only: bool) -> None:
        self._connection, self._chord, self._read_only = connection, chord, read_only
        hint = "Read-only. q detaches" if read_only else f"{chord.words} detaches"
        self._painter = Painter(**_size(), hint=hint)
        self._outgoing: asyncio.Queue[bytes | str | None] = asyncio.Queue()  # None is the last.

    async def stay(self) -> bool:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            loop.add_signal_handler(number, self._leave)
        with self._lent():
            loop.add_signal_handler(signal.SIGWINCH, self._resize)
            loop.add_reader(sys.stdin, self._read_keys)
            hinting = Clock().call_later(_HINT_TIME, lambda: _write(self._painter.drop_hint()))
            showing, sending = asyncio.create_task(self._show()), asyncio.create_task(self._send())
            try:
                await asyncio.wait([showing, sending], return_when=asyncio.FIRST_COMPLETED)
                return showing.done() and showing.result()
            finally:
                for each in (showing, sending, hinting):
                    each.cancel()
                loop.remove_reader(sys.stdin)
                loop.remove_signal_handler(signal.SIGWINCH)

    @contextmanager
    def _lent(self) -> Iterator[None]:
        before = termios.tcgetattr(sys.stdin)
        try:
            tty.setraw(sys.stdin, termios.TCSANOW)
            _write(self._painter.begin())
            yield
        finally:
            with suppress(OSError, termios.error):  # The window was closed.
                _write(self._painter.end())
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)

    async def _show(self) -> bool:
        async for message in self._connection:
            _write(self._painter.paint(json.loads(message)))
        return True

    async def _send(self) -> None:
        while (message := await self._outgoing.get()) is not None:
            with suppress(ConnectionClosed):  # `_show` finds out why.
                await self._connection.send(message)

    def _read_keys(self) -> None:
        typed = b""
        with suppress(OSError):
            typed = os.read(sys.stdin.fileno(), 65536)
        if (keys := self._chord.sift(typed)) and not self._read_only:
            self._outgoing.put_nowait(keys)
            _write(self._painter.drop_hint())
        if not typed or self._chord.is_struck or (self._read_only and keys in (b"q", _CTRL_C)):
            self._leave()

    def _resize(self) -> None:
        _write(self._painter.resize(**_size()))
        self._outgoing.put_nowait(json.dumps(_size()))

    def _leave(self) -> None:
        asyncio.get_running_loop().remove_reader(sys.stdin)
        self._outgoing.put_nowait(None)


def _size() -> dict[str, int]:
    columns, rows = os.get_terminal_size()  # Zero on a terminal that was never given a size.
    return {"rows": min(rows or 24, _LARGEST_SIDE), "columns": min(columns or 80, _LARGEST_SIDE)}


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
