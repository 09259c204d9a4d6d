"""One terminal's screen, and each viewer's place in it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from rota.core.clock import Clock
from rota.core.signal import Signal
from rota.system.process.logs import Log
from rota.system.process.pty import Size, Terminal

if TYPE_CHECKING:
    from rota.system.terminal.emulator import Emulator

SCROLLBACK = 2000
FRAME_TIME = 1 / 60

_LONGEST_DELAY = 0.25
_MOST_UNSEEN = 1024 * 1024
_REMEMBERED_KEYS = 1024
# Cursor keys, a visible cursor, the keypad, the mouse, focus and bracketed paste.
_VIEWERS_MODES = (1, 25, 66, 1000, 1002, 1003, 1004, 1006, 2004)


class Frame(Struct, tag="frame"):
    """A whole screen. Its lines hold text and SGR sequences, and no other control."""

    columns: int
    lines: list[str]
    scrolled: list[str]  # What left the top since this viewer's last frame, oldest first.
    cursor: tuple[int, int]  # Row and column, from 1.
    echo: str  # To show at the cursor: this viewer's own keys, while they could be the start of a secret.
    alternate: bool  # Whether a full-screen program has taken over.
    modes: list[int]  # The DEC private modes that a viewer's own terminal should have set.


class Screen:
    """Rebuilt from the log, and fed what the log is, so it shows nothing that the log would hide."""

    def __init__(self, terminal: Terminal, log: Log) -> None:
        from rota.system.terminal.emulator import Emulator

        self.terminal, self.log = terminal, log
        self.viewers = 0
        self.changed = Signal()
        self.scrolled_ever = 0
        self._scrollback: deque[str] = deque(maxlen=SCROLLBACK)
        self._emulator = Emulator(terminal.size, SCROLLBACK)
        self._unseen = bytearray()
        for piece in log.so_far():
            self._on_output(piece)
        log.tap, terminal.find_cursor = self._on_output, lambda: self._caught_up().cursor()

    def close(self) -> None:
        self.log.tap = self.terminal.find_cursor = None
        self._emulator.close()

    def resize(self, size: Size) -> None:
        if size != self.terminal.size:
            self._caught_up().resize(size)
            self.terminal.resize(size)
            self.changed.send()

    def frame(self, scrolled_before: int, echo: str) -> Frame:
        emulator = self._caught_up()
        history = self._redacted(emulator.take_history())
        self._scrollback += history
        self.scrolled_ever += len(history)
        seen = max(len(self._scrollback) - (self.scrolled_ever - scrolled_before), 0)
        return Frame(
            columns=self.terminal.size.columns,
            lines=self._redacted(emulator.lines()),
            scrolled=list(islice(self._scrollback, seen, None)),
            cursor=emulator.cursor(),
            echo=echo,
            alternate=emulator.is_alternate(),
            modes=[mode for mode in _VIEWERS_MODES if emulator.has_mode(mode)],
        )

    def _redacted(self, lines: list[str]) -> list[str]:
        """Again, because moving the cursor about may have put a secret together."""
        return [line and self.log.redactor.text(line) for line in lines]

    def _on_output(self, output: bytes) -> None:
        self._unseen += output
        if len(self._unseen) > _MOST_UNSEEN:
            self._caught_up()
        self.changed.send()

    def _caught_up(self) -> "Emulator":
        output = bytes(self._unseen)
        self._unseen.clear()
        if b"\x1b" not in output:  # Plain lines that would pass out of the scrollback need not be drawn.
            earlier = output.rsplit(b"\n", SCROLLBACK + self.terminal.size.rows)[0]
            output = earlier.partition(b"\n")[0] + output[len(earlier) :]
        self._emulator.feed(output)
        return self._emulator


class Viewer:
    def __init__(self, screen: Screen, clock: Clock) -> None:
        self._screen, self._clock = screen, clock
        self._size: Size | None = None
        self._typed = b""

    def type(self, keys: bytes) -> None:
        """The terminal takes the size of whoever typed or resized last."""
        if self._size:
            self._screen.resize(self._size)
        self._typed = (self._typed + keys)[-_REMEMBERED_KEYS:]
        self._screen.terminal.type(keys)

    def resize(self, size: Size) -> None:
        self._size = size
        self._screen.resize(size)

    async def frames(self) -> AsyncIterator[Frame]:
        """Until the program ends. Each is made when it is asked for, so a slow viewer just sees fewer."""
        screen, scrolled = self._screen, 0
        while True:
            wakes = [screen.changed.next(), screen.terminal.closed.next()]
            is_last, began = not screen.terminal.is_open, self._clock.awake()
            frame, scrolled = screen.frame(scrolled, self._echo()), screen.scrolled_ever
            # The loop that draws also reads the program's output, so drawing gets a tenth of its time.
            delay = min(max(9 * (self._clock.awake() - began), FRAME_TIME), _LONGEST_DELAY)
            try:
                yield frame
                if is_last:
                    return
                await self._clock.sleep(delay)
                await asyncio.wait(wakes, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wake in wakes:
                    wake.cancel()

    def _echo(self) -> str:
        held = self._screen.log.held_back()
        text = held.decode(errors="ignore")
        return text if held in self._typed and text.isprintable() else ""


class Screens:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._watched: dict[Terminal, Screen] = {}

    @asynccontextmanager
    async def watch(self, terminal: Terminal, log: Log) -> AsyncIterator[Viewer]:
        await asyncio.to_thread(import_module, "rota.system.terminal.emulator")  # Too slow for the loop.
        screen = self._watched[terminal] = self._watched.get(terminal) or Screen(terminal, log)
        screen.viewers += 1
        try:
            yield Viewer(screen, self._clock)
        finally:
            screen.viewers -= 1
            if not screen.viewers:
                self._watched.pop(terminal).close()
