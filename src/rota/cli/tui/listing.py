"""A table whose selection follows its item when the rows move."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len, set_cell_size
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rota.cli.tui.blocks import Cell, styled
from rota.core.text import one_line

_GAP = 2


@dataclass(frozen=True, slots=True)
class ListRow:
    key: str | int
    cells: Sequence[Cell]
    item: Any = field(repr=False)

    def matches(self, words: list[str]) -> bool:
        text = " ".join(text for text, _ in self.cells).casefold()
        return all(word in text for word in words)


class ListTable(ScrollView, can_focus=True):
    """When the selected row goes, nothing is selected, so a key on its way cannot land on a neighbour."""

    class Clicked(Message):
        pass

    class ScrolledToEnd(Message):
        pass

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.rows: list[ListRow] = []
        self.selected: ListRow | None = None
        self._headings = [(heading, "grey") for heading in headings]
        self._widths: list[int] = []
        self._index = 0  # Of the selected row, or where it last was.

    def show(self, rows: list[ListRow]) -> None:
        indexes = {row.key: index for index, row in enumerate(rows)}
        index = indexes.get(self.selected.key) if self.selected else None
        self.rows, self.selected = rows, None if index is None else rows[index]
        columns = zip(self._headings, *(row.cells for row in rows), strict=True)
        self._widths = [max(map(cell_len, {text for text, _ in column})) for column in columns]
        self.virtual_size = Size(0, len(rows) + 1)
        if index is not None and index != self._index:
            self.select(index)
        self.refresh()

    def select(self, index: int) -> None:
        if self.rows:
            self._index = max(min(index, len(self.rows) - 1), 0)
            self.selected = self.rows[self._index]
            self.on_resize()

    def move(self, rows: int) -> None:
        self.select(self._index + (rows if self.selected or rows != 1 else 0))

    def on_resize(self) -> None:
        top = max(min(self.scroll_offset.y, self._index), self._index - max(self.size.height - 2, 0))
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if old_value < new_value == self.max_scroll_y:
            self.post_message(self.ScrolledToEnd())

    def on_click(self, event: Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 < offset.y <= len(self.rows) - self.scroll_offset.y:
            self.select(self.scroll_offset.y + offset.y - 1)
            self.post_message(self.Clicked())

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        if not self.rows or index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        is_selected = bool(y) and self.rows[index] is self.selected
        cells = [("▌" if is_selected else " ", "")]
        room = width - 1
        for number, (text, style) in enumerate(self.rows[index].cells if y else self._headings, 1):
            is_last = number == len(self._widths)
            size = room if is_last else min(self._widths[number - 1] + _GAP, max(width // 3, 8), room)
            shown = (
                _fitted(text, size) if is_last else _fitted(text, size - _GAP, ending=size // 3) + " " * _GAP
            )
            cells.append((shown, style))
            room = max(room - size, 0)
        strip = Strip([styled(text, "reverse" if is_selected else style) for text, style in cells])
        return strip.apply_style(self.rich_style).crop_extend(0, width, self.rich_style)


def _fitted(text: str, room: int, ending: int = 0) -> str:
    """Long names often differ only at the end, so up to `ending` characters of that are kept."""
    line = one_line(text[:1000], 1000)
    if room < 1:
        return ""
    if cell_len(line) <= room:
        return set_cell_size(line, room)
    end = line[len(line) - ending :]
    end = end if cell_len(end) < room else ""
    return f"{set_cell_size(line, room - 1 - cell_len(end))}…{end}"
