"""Scrolling text of any length."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rota.cli.tui.blocks import Block


class Pager(ScrollView, can_focus=True):
    """One that `follows` stays at its end as it grows, until the person scrolls away."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "step(1)"),
        Binding("up,k", "step(-1)"),
        Binding("pagedown,space", "page(1)"),
        Binding("pageup,b", "page(-1)"),
        Binding("home,g", "go(0)"),
        Binding("end,G", "go(-1)"),
    ]

    def __init__(self, *, follows: bool = False, id: str | None = None) -> None:
        super().__init__(id=id)
        self._follows = follows
        self._blocks: Sequence[Block] = []
        self._rows: dict[Block, list[str]] = {}
        self._starts = [0]
        self._width = self._height = 0

    @property
    def is_at_end(self) -> bool:
        return self.scroll_offset.y + self._height >= self._starts[-1]

    def show(self, blocks: Sequence[Block], *, afresh: bool = False) -> None:
        if afresh or blocks != self._blocks:
            to_end = self._follows and (afresh or self.is_at_end)
            self._blocks = blocks
            self._lay_out(-1 if to_end else 0 if afresh else self.scroll_offset.y)

    def show_with_earlier(self, blocks: Sequence[Block], first_old: int) -> None:
        """Bring into sight the end of what was put before the block at `first_old`."""
        self._blocks = blocks
        self._lay_out(0)
        self.action_go(max(self._starts[first_old] - self._height + 2, 0))

    def on_resize(self) -> None:
        self._lay_out(-1 if self._follows and self.is_at_end else self.scroll_offset.y)

    def action_step(self, rows: int) -> None:
        self.action_go(max(self.scroll_offset.y + rows, 0))

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(self._height - 1, 1))

    def action_go(self, row: int) -> None:
        self.scroll_to(y=self.max_scroll_y if row < 0 else row, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        if row >= self._starts[-1]:
            return Strip.blank(self._width, self.rich_style)
        number = bisect_right(self._starts, row) - 1
        block = self._blocks[number]
        strip = Strip(block.paint(self._rows[block], row - self._starts[number]))
        return strip.apply_style(self.rich_style).crop_extend(0, self._width, self.rich_style)

    def _lay_out(self, top: int) -> None:
        width, self._height = self.scrollable_content_region.size
        width = width or self.app.size.width
        known, self._width = self._rows if width == self._width else {}, width
        self._rows = {block: known.get(block) or block.cut(width) for block in dict.fromkeys(self._blocks)}
        self._starts = [0, *accumulate(len(self._rows[block]) for block in self._blocks)]
        self.virtual_size = Size(width, self._starts[-1])
        self.action_go(top)
        self.refresh()
