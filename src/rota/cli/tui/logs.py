"""Live output, in bounded memory, in a pane or on a screen of its own."""

import asyncio
import re
from collections import deque
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rota.cli.tui.actions import KeyAction, OpenLog
from rota.cli.tui.base import BaseApp
from rota.cli.tui.blocks import Block, Prose, badge, broken, prose
from rota.cli.tui.lists import Runs, Services
from rota.cli.tui.pager import Pager
from rota.cli.tui.view import View, line_of
from rota.cli.tui.work import start_worker
from rota.client.http import NoDaemon, Unanswered
from rota.core.ansi import LINE_CODE, SCREEN_CODE, sanitized
from rota.core.errors import RotaError
from rota.core.text import one_line

MOST_LINES = 2000
MOST_BYTES = 256 * 1024
LONGEST_LINE = 8192

_CODE = re.compile(LINE_CODE)
_OTHER_CODES = re.compile(SCREEN_CODE.encode())
_RESETS = ("\x1b[0m", "\x1b[m", "\x1b[00m")
_LEFT_OUT = Prose("Earlier output is left out here. `rota logs` prints all that is kept.", "grey")
_BETWEEN_DRAWS = 0.15
_LONGEST_HEADING = 160  # The list that it was opened from has the rest.


@dataclass(frozen=True, slots=True)
class LogLine:
    text: str  # With no escape but those that `tamed` keeps.

    def cut(self, width: int) -> list[str]:
        return broken(_CODE.sub("", self.text), width)

    def paint(self, rows: list[str], index: int) -> list[Segment]:
        start = sum(map(len, rows[:index]))
        part = Text.from_ansi(self.text)[start : start + len(rows[index])]
        segments, at = [], 0
        for span in part.spans:
            if isinstance(its := span.style, Style):
                colours = Style(color=its.color, bgcolor=its.bgcolor, bold=its.bold, dim=its.dim)
                segments += [Segment(part.plain[at : span.start], Style())]
                segments += [Segment(part.plain[span.start : span.end], colours)]
                at = span.end
        return [*segments, Segment(part.plain[at:], Style())]


class LogBuffer:
    """Taking bytes in is cheap. They become lines only when someone looks."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._lines: deque[LogLine] = deque(maxlen=MOST_LINES)
        self._colour = ""  # What is still in force from earlier lines.
        self._is_cut = False

    def add(self, piece: bytes) -> None:
        self._unread += piece
        if (excess := len(self._unread) - MOST_BYTES) > 0:
            del self._unread[: self._unread.find(b"\n", excess, excess + LONGEST_LINE) + 1 or excess]
            self._skip()

    def blocks(self) -> list[Block]:
        *whole, unfinished = bytes(self._unread).rsplit(b"\n", MOST_LINES + 1)
        self._unread = bytearray(unfinished)
        if len(whole) > MOST_LINES:
            del whole[0]
            self._skip()
        self._is_cut |= len(self._lines) + len(whole) > MOST_LINES
        for text in _texts(b"\n".join(whole)) if whole else ():
            self._lines.append(self._line(text))
            for code in _CODE.findall(text):
                self._colour = "" if code in _RESETS else "".join([*_CODE.findall(self._colour)[-3:], code])
        last = [self._line(text) for text in _texts(unfinished) if text]
        return [*([_LEFT_OUT] if self._is_cut else []), *self._lines, *last]

    def _line(self, text: str) -> LogLine:
        # A progress bar draws over its line, so only its last state shows.
        text = text.rstrip("\r").rpartition("\r")[2]
        if len(text) > LONGEST_LINE:
            text = f"{_CODE.sub('', text)[:LONGEST_LINE]}…"
        return LogLine(self._colour + text.expandtabs())

    def _skip(self) -> None:
        self._lines.clear()
        self._colour, self._is_cut = "", True


def _texts(raw: bytes) -> list[str]:
    return re.sub("[\u2028\u2029]", " ", "".join(sanitized([_OTHER_CODES.sub(b"", raw)], colour=True))).split(
        "\n"
    )


class LogPager(Pager):
    """It holds still while the person reads further up, and catches up when they return to the end."""

    def __init__(self) -> None:
        super().__init__(follows=True)
        self._source: OpenLog | None = None
        self._stream: object = None
        self._changed = asyncio.Event()

    def follow(self, source: OpenLog | None, item: Any = None) -> None:
        app = cast(BaseApp, self.app)
        # A stream ends with its daemon, and when its service is stopped.
        stream = (source, app.connections, item and item.get("pid"))
        if stream == self._stream:
            return
        self.workers.cancel_node(self)
        if source != self._source:
            self.show([], afresh=True)
        self._source, self._stream = source, stream
        if source:
            buffer = LogBuffer()
            start_worker(self, partial(self._read, app, source, buffer))
            start_worker(self, partial(self._draw, app, buffer))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._changed.set()

    async def _read(self, app: BaseApp, source: OpenLog, buffer: LogBuffer) -> None:
        route = (source.kind, source.name, "output")
        try:
            async with aclosing(app.client.stream(route, {"follow": 1})) as pieces:
                async for piece in pieces:
                    buffer.add(piece)
                    self._changed.set()
        except (NoDaemon, Unanswered):
            return
        except RotaError as error:
            self.show(prose(str(error), "red"), afresh=True)
        else:
            if not buffer.blocks():
                self.show([Prose("It printed nothing.", "grey")], afresh=True)

    async def _draw(self, app: BaseApp, buffer: LogBuffer) -> None:
        while await self._changed.wait():
            self._changed.clear()
            if self.is_at_end and (blocks := buffer.blocks()):
                self.show(blocks)
                await app.clock.sleep(_BETWEEN_DRAWS)


class LogScreen(View):
    AUTO_FOCUS = "LogPager"

    def __init__(self, source: OpenLog) -> None:
        super().__init__()
        self._source, self._list_source = source, Runs() if source.kind == "runs" else Services()
        self._heading, self._output = Static(classes="heading"), LogPager()
        self._item: Any = None

    def body(self) -> ComposeResult:
        yield self._heading
        yield self._output

    async def load(self) -> None:
        found = await self.rota_app.client.get(self._source.kind, self._source.name)
        self._item = item = found.get("service", found)
        title, words = one_line(self._list_source.title(item)), one_line(item["words"], _LONGEST_HEADING)
        self._heading.update(line_of((f"{title}  ", "bold"), badge(item), (f"  {words}", "grey")))
        self._output.follow(self._source, item)

    def key_actions(self) -> list[KeyAction]:
        every = self._list_source.key_actions(self._item) if self._item else []
        return [key_action for key_action in every if key_action.effect != self._source]

    def hints(self) -> list[tuple[str, str]]:
        return [*super().hints(), ("↑↓", "scroll"), ("end", "follow")]

    def stop_background_work(self) -> None:
        self._output.follow(None)
