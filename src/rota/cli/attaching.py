"""Attaching this terminal to a program that the daemon runs, and detaching it."""

import asyncio
import json
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from rota.client.terminals import attached
from rota.core import concurrency
from rota.core.clock import Clock

_HINT_TIME = 5
_LARGEST_SIDE = 1000
_CTRL_C = b"\x03"
_CURSOR = 25
_ALTERNATE = 1049


class DetachKeys:
    """A control key and then `d`. That key twice sends it once."""

    def __init__(self, letter: str) -> None:
        self.words = f"Ctrl-{letter.upper()} then d"
        self.was_pressed = False
        self._prefix, self._begun = ord(letter.upper()) & 0x1F, False

    def filter(self, typed: bytes) -> bytes:
        """The keys that are meant for the program."""
        keys = bytearray()
        for key in typed:
            begun, self._begun = self._begun, key == self._prefix and not self._begun
            if begun and key in b"dD\x04":
                self.was_pressed = True
                break
            if begun and key != self._prefix:
                keys.append(self._prefix)
            if not self._begun:
                keys.append(key)
        return bytes(keys)


def attach(route: tuple[str, str | int], detach_keys: DetachKeys, *, read_only: bool) -> bool:
    """Return True if the program ended, and False if the person left."""

    async def run_session() -> bool:
        async with attached(*route, "screen" if read_only else "terminal", query=_size()) as connection:
            return await _AttachSession(connection, detach_keys, read_only).run()

    return concurrency.run(run_session())


class _AttachSession:
    def __init__(self, connection: ClientConnection, detach_keys: DetachKeys, read_only: bool) -> None:
        self._connection, self._detach_keys, self._read_only = connection, detach_keys, read_only
        hint = "Read-only. q detaches" if read_only else f"{detach_keys.words} detaches"
        self._painter = Painter(**_size(), hint=hint)
        self._outgoing: asyncio.Queue[bytes | str | None] = asyncio.Queue()  # None is the last.

    async def run(self) -> bool:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            loop.add_signal_handler(number, self._leave)
        with self._raw_mode():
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
    def _raw_mode(self) -> Iterator[None]:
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
        if (keys := self._detach_keys.filter(typed)) and not self._read_only:
            self._outgoing.put_nowait(keys)
            _write(self._painter.drop_hint())
        if not typed or self._detach_keys.was_pressed or (self._read_only and keys in (b"q", _CTRL_C)):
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


class Painter:
    """Returns what to write. Lines that scroll off there scroll off here, into this terminal's scrollback."""

    def __init__(self, rows: int, columns: int, hint: str) -> None:
        self._rows, self._columns, self._hint = rows, columns, hint
        self._frame: Any = None
        self._shown: list[str] = []  # Empty when this terminal's contents are unknown.
        self._modes = {_CURSOR}
        self._rows_used = 0  # Of the main screen.

    def begin(self) -> str:
        """Scrolls away what was here, and turns wrapping off so that a wider screen is cut short."""
        return "\r" + "\n" * (self._rows - 1) + "\x1b[H\x1b[?7l"

    def end(self) -> str:
        below = f"\x1b[{self._rows_used}H\r\n" if self._rows_used else "\x1b[H"
        return f"{self.drop_hint()}{self._switch_to({_CURSOR})}\x1b[0m\x1b[?7h{below}"

    def resize(self, rows: int, columns: int) -> str:
        self._rows, self._columns = rows, columns
        return self._repaint()

    def drop_hint(self) -> str:
        hint, self._hint = self._hint, ""
        return self._repaint() if hint else ""

    def paint(self, frame: Any) -> str:
        self._frame = frame
        row, column = frame["cursor"]
        top = max(row - self._rows, 0)  # A shorter terminal shows the part with the cursor.
        lines = frame["lines"][top : top + self._rows]
        lines += [""] * (self._rows - len(lines))
        steps = ["\x1b[?2026h", self._switch_to(self._modes - {_CURSOR})]
        if frame["scrolled"]:
            steps += [self._switch_to(self._modes - {_ALTERNATE}), "\x1b[H"]
            steps.append("\r\n".join(f"\x1b[2K{line}" for line in [*frame["scrolled"], *lines]))
            self._shown = lines
        steps.append(self._switch_to({*frame["modes"], *([_ALTERNATE] * frame["alternate"])} - {_CURSOR}))
        for index, line in enumerate(lines):
            if not self._shown or self._shown[index] != line:
                steps.append(f"\x1b[{index + 1}H\x1b[2K{line}")
        if self._hint:
            steps.append(f"\x1b[1;{max(self._columns - len(self._hint) - 1, 1)}H\x1b[7m {self._hint} \x1b[0m")
        steps.append(f"\x1b[{row - top};{column}H{frame['echo']}")
        steps += [self._switch_to(self._modes | set(frame["modes"])), "\x1b[?2026l"]
        self._shown = [] if frame["echo"] else lines
        if not frame["alternate"]:
            self._rows_used = max((index + 1 for index, line in enumerate(lines) if line), default=0)
        return "".join(steps)

    def _repaint(self) -> str:
        self._shown = []
        return self.paint(self._frame | {"scrolled": []}) if self._frame else ""

    def _switch_to(self, modes: set[int]) -> str:
        off, on = sorted(self._modes - modes), sorted(modes - self._modes)
        self._modes = modes
        if _ALTERNATE in (*off, *on):
            self._shown = []
        return "".join([*(f"\x1b[?{mode}l" for mode in off), *(f"\x1b[?{mode}h" for mode in on)])
