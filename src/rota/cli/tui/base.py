"""The part of the application that screens use. It imports no screen, so opening one is left abstract."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from textual.app import App
from textual.screen import Screen

from rota.cli.tui.actions import EditOutboxItem, KeyAction, OpenHistory, OpenLog, OpenTask
from rota.cli.tui.blocks import Cell
from rota.cli.tui.work import start_worker
from rota.client.asynchronous import AsyncClient
from rota.core.clock import Clock
from rota.core.errors import RotaError

_ASKING = ("Asking the daemon…", "grey")


class BaseApp(App[None]):
    def __init__(self, socket_path: str | None, clock: Clock | None) -> None:
        super().__init__()
        self.client, self.clock = AsyncClient(socket_path), clock or Clock()
        self.needs: list[Any] = []
        self.unsent: dict[str, str] = {}  # By what it is, such as "reply to task 3".
        self.task_folder, self.task_has_worktree = "", False  # As last chosen for a new task.
        self.status_line: Cell = ("", "")
        self.outage = ""  # Why the daemon cannot be reached.
        self.connections = 0
        self.saved_versions: set[str] = set()  # Of the edits made here, which need no warning.
        self.key_is_repeat = False
        self._in_flight: set[object] = set()

    @abstractmethod
    async def perform(self, key_action: KeyAction) -> None: ...

    @abstractmethod
    async def open(self, place: OpenTask | OpenLog | OpenHistory | EditOutboxItem) -> None: ...

    @abstractmethod
    async def go_to(self, tab: str, key: str | int) -> None: ...

    @abstractmethod
    async def action_tab(self, tab: str) -> None: ...

    @abstractmethod
    async def save_superseded_edits(self) -> None: ...

    @abstractmethod
    def draw_bars(self) -> None: ...

    def show_status(self, words: str, style: str = "") -> None:
        if self.status_line != (words, style):
            self.status_line = (words, style)
            self.draw_bars()

    async def close(self, view: Screen[None]) -> bool:
        """Return False if the person has left it already."""
        if is_visible := self.screen is view:
            await self.pop_screen()
        return is_visible

    def send(self, route: tuple[str | int, ...], body: dict[str, object]) -> None:
        self._request(route, partial(self._post, route, body))

    def send_typed(self, what: str, request: Callable[[], Awaitable[None]]) -> None:
        self._request(what, request, if_refused=f"Your {what} is kept.")

    async def _post(self, route: tuple[str | int, ...], body: dict[str, object]) -> None:
        self.show_status((await self.client.post(*route, **body))["words"], "green")

    def _request(self, name: object, request: Callable[[], Awaitable[None]], if_refused: str = "") -> None:
        """One of a name at a time. It is the application's work, so leaving a screen cannot cancel it."""

        async def ask() -> None:
            try:
                await request()
                if self.status_line == _ASKING:
                    self.show_status("")
            except RotaError as error:
                self.show_status(f"{error}\n{if_refused}", "red")
            finally:
                self._in_flight.remove(name)

        if name not in self._in_flight:
            self._in_flight.add(name)
            start_worker(self, ask)
        self.show_status(*_ASKING)
