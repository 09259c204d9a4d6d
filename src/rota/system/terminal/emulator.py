"""The one module that knows the terminal emulator. Importing it costs 9 MiB, so only a viewer does."""

import re
from functools import partial
from itertools import groupby

from pyghostty import Terminal, ffi, lib
from pyghostty.core import check, init_sized, read_buf

from rota.core.ansi import CONTROL_EXCEPT_STYLE
from rota.system.process.pty import Size

_NOT_A_STYLE = re.compile(CONTROL_EXCEPT_STYLE)
# A background, reverse video or a line, which would show on a blank.
_SHOWS_ON_BLANKS = re.compile(r"\x1b\[(?:4|53|7|9)")
_HISTORY_BYTES = 16 * 1024 * 1024


class Emulator:
    """Its lines are text with SGR sequences, and each begins and ends unstyled."""

    def __init__(self, size: Size, history: int) -> None:
        self._terminal = Terminal(size.columns, size.rows, scrollback=2 * history)  # It prunes by the page.
        self._handle, self._history = self._terminal._t[0], history
        lib.ghostty_terminal_set(
            self._handle, lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES, ffi.new("size_t*", _HISTORY_BYTES)
        )
        lib.ghostty_terminal_set(
            self._handle, lib.GHOSTTY_TERMINAL_OPT_KITTY_IMAGE_STORAGE_LIMIT, ffi.new("uint64_t*", 0)
        )
        self._selection = init_sized("GhosttySelection")
        self._options = init_sized("GhosttyFormatterTerminalOptions")
        self._options.emit, self._options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, self._selection

    def close(self) -> None:
        self._terminal.close()

    def feed(self, output: bytes) -> None:
        self._terminal.feed(output)

    def resize(self, size: Size) -> None:
        self._terminal.resize(size.columns, size.rows)

    def cursor(self) -> tuple[int, int]:
        """Row and column, from 1."""
        column, row = self._terminal.cursor
        return row + 1, column + 1

    def has_mode(self, number: int) -> bool:
        return bool(self._terminal.mode(number))

    def is_alternate(self) -> bool:
        return bool(self._terminal.get("active_screen", "int"))

    def lines(self) -> list[str]:
        lines = self._rows("active", 0, self._terminal.size[1])
        return [
            line
            if line and not _SHOWS_ON_BLANKS.search(line)
            else self._format_by_runs(row, is_blank=not line)
            for row, line in enumerate(lines)
        ]

    def take_history(self) -> list[str]:
        """The lines that have scrolled off since the last call."""
        rows = self._terminal.get("scrollback_rows", "size_t")
        # They are cleared by a sequence, which must not land inside one of the program's.
        if not rows or not self._terminal.get("vt_ground", "bool"):
            return []
        lines = self._rows("screen", max(rows - self._history, 0), rows)
        self.feed(b"\x1b[3J")
        return lines

    def _format(self, start: object, end: object) -> list[str]:
        """From one cell to another, without the blank lines at the end."""
        self._selection.start, self._selection.end = start, end
        formatter = ffi.new("GhosttyFormatter*")
        made = lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, self._options[0])
        check(made, "formatter")
        try:
            text = read_buf(partial(lib.ghostty_formatter_format_buf, formatter[0]))
        finally:
            lib.ghostty_formatter_free(formatter[0])
        return [_NOT_A_STYLE.sub("", line) for line in text.split("\r\n")]

    def _rows(self, area: str, start: int, end: int) -> list[str]:
        first = self._terminal.ref(0, start, area)
        last = self._terminal.ref(self._terminal.size[0] - 1, end - 1, area)
        lines = self._format(first[0], last[0])
        return lines + [""] * (end - start - len(lines))

    def _format_by_runs(self, row: int, *, is_blank: bool) -> str:
        """The formatter runs a style on over untouched cells, and leaves out colour that has no text."""
        start, end, cell = self._terminal.ref(0, row), self._terminal.ref(0, row), ffi.new("GhosttyCell*")

        def read(column: int) -> int:
            end.x = column
            lib.ghostty_grid_ref_cell(end, cell)
            return int(cell[0])

        if is_blank and not read(0) and not read(self._terminal.size[0] - 1):
            return ""
        cells, line, column = [read(column) for column in range(self._terminal.size[0])], "", 0
        for is_touched, run in groupby(cells, bool):
            width = len(list(run))
            start.x, end.x = column, column + width - 1
            text = self._format(start[0], end[0])[0] if is_touched else " " * width
            line += text or _erased(cells[column], width)
            column += width
        return line.rstrip(" ")


def _erased(cell: int, width: int) -> str:
    content, colour = ffi.new("GhosttyCellContentTag*"), ffi.new("uint8_t[3]")
    lib.ghostty_cell_get(cell, lib.GHOSTTY_CELL_DATA_CONTENT_TAG, content)
    if content[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        lib.ghostty_cell_get(cell, lib.GHOSTTY_CELL_DATA_COLOR_PALETTE, colour)
        return f"\x1b[48;5;{colour[0]}m{' ' * width}\x1b[0m"
    if content[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
        lib.ghostty_cell_get(cell, lib.GHOSTTY_CELL_DATA_COLOR_RGB, colour)
        return f"\x1b[48;2;{colour[0]};{colour[1]};{colour[2]}m{' ' * width}\x1b[0m"
    return " " * width
