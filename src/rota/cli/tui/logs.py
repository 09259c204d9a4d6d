"""Live output, in a pane or on a screen of its own."""

import asyncio
from contextlib import aclosing
from functools import partial
from typing import Any, cast

from textual.app import ComposeResult
from textual.widgets import Static

from rota.cli.tui.actions import Deed, OpenLog
from rota.cli.tui.base import BaseApp
from rota.cli.tui.blocks import Prose, badge, prose
from rota.cli.tui.lists import Runs, Services
from rota.cli.tui.pager import Pager
from rota.cli.tui.tail import Tail
from rota.cli.tui.view import View, line_of
from rota.cli.tui.work import begin
from rota.client.http import NoDaemon, Unanswered
from rota.core.errors import RotaError
from rota.core.text import one_line

_BETWEEN_DRAWS = 0.15
_LONGEST_HEADING = 160  # The list that it was opened from has the rest.


class LogPager(Pager):
    """It holds still while the person reads further up, and catches up when they return to the end."""

    def __init__(self) -> None:
        super().__init__(follows=True)
        self._source: OpenLog | None = None
        self._stream: object = None
        self._has_news = asyncio.Event()

    def follow(self, source: OpenLog | None, item: Any = None) -> None:
        cockpit = cast(BaseApp, self.app)
        # A stream ends with its daemon, and when its service is stopped.
        stream = (source, cockpit.connections, item and item.get("pid"))
        if stream == self._stream:
            return
        self.workers.cancel_node(self)
        if source != self._source:
            self.show([], afresh=True)
        self._source, self._stream = source, stream
        if source:
            tail = Tail()
            begin(self, partial(self._read, cockpit, source, tail))
            begin(self, partial(self._draw, cockpit, tail))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._has_news.set()

    async def _read(self, cockpit: BaseApp, source: OpenLog, tail: Tail) -> None:
        route = (source.kind, source.name, "output")
        try:
            async with aclosing(cockpit.client.stream(route, {"follow": 1})) as pieces:
                async for piece in pieces:
                    tail.add(piece)
                    self._has_news.set()
        except (NoDaemon, Unanswered):
            return
        except RotaError as error:
            self.show(prose(str(error), "red"), afresh=True)
        else:
            if not tail.blocks():
                self.show([Prose("It printed nothing.", "grey")], afresh=True)

    async def _draw(self, cockpit: BaseApp, tail: Tail) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            if self.is_at_end and (blocks := tail.blocks()):
                self.show(blocks)
                await cockpit.clock.sleep(_BETWEEN_DRAWS)


class LogScreen(View):
    AUTO_FOCUS = "LogPager"

    def __init__(self, source: OpenLog) -> None:
        super().__init__()
        self._source, self._subject = source, Runs() if source.kind == "runs" else Services()
        self._heading, self._output = Static(classes="heading"), LogPager()
        self._item: Any = None

    def body(self) -> ComposeResult:
        yield self._heading
        yield self._output

    async def load(self) -> None:
        found = await self.cockpit.client.get(self._source.kind, self._source.name)
        self._item = item = found.get("service", found)
        title, words = one_line(self._subject.title(item)), one_line(item["words"], _LONGEST_HEADING)
        self._heading.update(line_of((f"{title}  ", "bold"), badge(item), (f"  {words}", "grey")))
        self._output.follow(self._source, item)

    def deeds(self) -> list[Deed]:
        every = self._subject.deeds(self._item) if self._item else []
        return [deed for deed in every if deed.effect != self._source]

    def hints(self) -> list[tuple[str, str]]:
        return [*super().hints(), ("↑↓", "scroll"), ("end", "follow")]

    def rest(self) -> None:
        self._output.follow(None)
