"""A list, and beside or below it all about the selected row."""

import asyncio
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Input

from rota.cli.tui.actions import KeyAction
from rota.cli.tui.blocks import Block, Prose
from rota.cli.tui.listing import ListRow, ListTable
from rota.cli.tui.lists import ListSource
from rota.cli.tui.logs import LogPager
from rota.cli.tui.pager import Pager
from rota.cli.tui.view import View
from rota.cli.tui.work import begin
from rota.core.text import one_line

_FAR = 1_000_000
_SETTLE = 0.1  # A held arrow key asks about the row that it stops on, not each that it passes.


class Board(View):
    AUTO_FOCUS = "Listing"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", priority=True),
        Binding("up,k", "move(-1)", priority=True),
        Binding("pagedown", "move(10)", priority=True),
        Binding("pageup", "move(-10)", priority=True),
        Binding("end,G", f"move({_FAR})", priority=True),
        Binding("home,g", f"move({-_FAR})", priority=True),
        Binding("space", "turn(1)", priority=True),
        Binding("b", "turn(-1)", priority=True),
        Binding("slash", "filter", priority=True),
    ]

    def __init__(self, subject: ListSource) -> None:
        super().__init__()
        self.subject = subject
        self.listing = ListTable(subject.headings)
        self.wanted: str | int | None = None  # The row to select once it is listed.
        self._about, self._output = Pager(id="about"), LogPager()
        self._pane = Vertical(self._about, self._output, id="pane")
        self._filter = Input(placeholder="Filter", compact=True, select_on_focus=False)
        self._rows: list[ListRow] | None = None
        self._described: str | int | None = None
        self._more: list[Block] = []
        self._more_is_stale = asyncio.Event()

    @property
    def item(self) -> Any:
        return self.listing.selected.item if self.listing.selected else None

    def body(self) -> ComposeResult:
        self._filter.display = self._output.display = False
        yield self._filter
        yield Container(self.listing, self._pane, id="board")

    def on_mount(self) -> None:
        begin(self, self._keep_up_with_selection)

    async def load(self) -> None:
        items = await self.subject.fetch(self.cockpit.client, self.cockpit.needs)
        is_first = self._rows is None or (not self._rows and self.subject.selects_arrivals)
        self._rows = [self.subject.row(item) for item in items]
        if self.wanted is not None:
            self._filter.value, self._filter.display = "", False
        self._drop_changed_selection()
        self._list(select_first=is_first)

    def deeds(self) -> list[KeyAction]:
        return self.subject.deeds(self.item) if self.item else []

    def hints(self) -> list[tuple[str, str]]:
        if self.is_typing:
            return [("enter", "keep the filter"), ("esc", "clear it")]
        choose = [("↓", "select")] if self.listing.rows and not self.item else []
        always = [("/", "filter"), (":", "commands"), ("N", "new task"), ("q", "quit")]
        return [*choose, *super().hints(), *always]

    def is_read_through(self) -> bool:
        return self._about.is_at_end

    def rest(self) -> None:
        self._output.follow(None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is self.listing if action == "move" else super().check_action(action, parameters)

    def action_move(self, rows: int) -> None:
        self.listing.move(rows)
        if self.listing.rows[-1:] == [self.listing.selected]:
            self._reach_further()
        self._describe()

    def action_turn(self, pages: int) -> None:
        """The details and the log under them page as one text."""
        in_about = not self._about.is_at_end if pages > 0 else not self._output.scroll_offset.y
        (self._about if in_about or not self._output.display else self._output).action_page(pages)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    async def action_back(self) -> None:
        if self._filter.display:
            self._filter.value, self._filter.display = "", False
        elif self.focused is self.listing:
            return await super().action_back()
        self.set_focus(self.listing)
        return None

    def on_input_changed(self) -> None:
        self._list(select_first=True)

    def on_input_submitted(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.set_focus(self.listing)

    def on_listing_clicked(self) -> None:
        self._describe()

    def on_listing_scrolled_to_end(self) -> None:
        self._reach_further()

    def _drop_changed_selection(self) -> None:
        """A key that is on its way was meant for what the row said before."""
        before = self.listing.selected
        now = before and next((row for row in self._rows or [] if row.key == before.key), None)
        version = now.item.get("version") if now else None
        if before and version and version not in (before.item["version"], *self.cockpit.saved_versions):
            self.listing.selected = None
            self.cockpit.tell(f"{before.key} has changed. Press ↓ to read it again.", "yellow")

    def _reach_further(self) -> None:
        if self.subject.reach_further(len(self._rows or [])):
            self.stale.set()

    def _list(self, *, select_first: bool) -> None:
        words = self._filter.value.casefold().split()
        rows = [row for row in self._rows or [] if not words or row.matches(words)]
        self.listing.show(rows)
        self.set_class(not rows, "empty")
        keys = [row.key for row in rows]
        if self.wanted in keys:
            self.listing.select(keys.index(self.wanted))
        elif select_first and not self.item and self.wanted is None:
            self.listing.select(0)
        self.wanted = None
        self._describe()

    def _describe(self) -> None:
        """At once, so that the pane is never about another row than the one that the keys act on."""
        row, item = self.listing.selected, self.item
        key = row.key if row else None
        has_moved, self._described = key != self._described, key
        self._more = [] if has_moved else self._more
        self._more_is_stale.set()
        log = self.subject.log(item) if item else None
        self._output.display = log is not None
        self._pane.set_class(log is not None, "with-log")
        self._output.follow(log, item)
        self._pane.border_title = Content(f" {one_line(self.subject.title(item))} ") if item else None
        self._show_about(afresh=has_moved)
        self.draw_bars()

    def _show_about(self, *, afresh: bool = False) -> None:
        blocks = self.subject.about(self.item) if self.item else [Prose(self._say_no_selection())]
        self._about.show([*blocks, *self._more], afresh=afresh)

    def _say_no_selection(self) -> str:
        if self.listing.rows:
            return "Nothing is selected. Press ↓ to choose."
        if self._rows:
            return "Nothing matches the filter. Esc clears it."
        return "" if self._rows is None else self.subject.empty

    async def _keep_up_with_selection(self) -> None:
        while await self._more_is_stale.wait():
            self._more_is_stale.clear()
            asked = self._described
            with self.reporting():
                more = await self.subject.more_about(self.cockpit.client, self.item)
                if asked == self._described:
                    self._more = more
                    self._show_about()
            await self.cockpit.clock.sleep(_SETTLE)
