"""The end of a log, in bounded memory however fast it grows."""

import re
from collections import deque
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from rota.cli.tui.blocks import Block, Prose, broken
from rota.core.ansi import LINE_CODE, SCREEN_CODE, tamed

MOST_LINES = 2000
MOST_BYTES = 256 * 1024
LONGEST_LINE = 8192

_CODE = re.compile(LINE_CODE)
_OTHER_CODES = re.compile(SCREEN_CODE.encode())
_RESETS = ("\x1b[0m", "\x1b[m", "\x1b[00m")
_LEFT_OUT = Prose("Earlier output is left out here. `rota logs` prints all that is kept.", "grey")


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


class Tail:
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
    return re.sub("[\u2028\u2029]", " ", "".join(tamed([_OTHER_CODES.sub(b"", raw)], colour=True))).split(
        "\n"
    )
