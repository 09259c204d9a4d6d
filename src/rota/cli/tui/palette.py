"""The command palette: what can be done here, and everything that has a name."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from rota.cli.tui.actions import OpenTask
from rota.cli.tui.base import BaseApp
from rota.cli.tui.view import TABS, visible_view
from rota.core.errors import RotaError
from rota.core.text import one_line

_MOST_HITS = 30

Command = tuple[str, Callable[[], object]]


class Commands(Provider):
    """Titles are given as `Content`, since the palette would read a plain string as markup."""

    async def startup(self) -> None:
        app = cast(BaseApp, self.app)
        key_actions = view.key_actions() if (view := visible_view(app)) else []
        self._here: list[Command] = [
            *(
                (f"{key_action.label.capitalize()} ({key_action.key})", partial(app.perform, key_action))
                for key_action in key_actions
            ),
            ("New task (N)", partial(app.run_action, "new_task")),
            *((f"Go to {title}", partial(app.action_tab, tab)) for tab, title in TABS.items()),
            ("Reload the config", partial(app.send, ("reload",), {})),
            ("Help", partial(app.run_action, "help")),
            ("Quit", app.action_quit),
        ]
        self._named: list[Command] = []
        # Each key cancels the search before it, and with it anything that `startup` still awaits.
        self._naming = asyncio.create_task(self._read_names(app))

    async def shutdown(self) -> None:
        self._naming.cancel()

    async def _read_names(self, app: BaseApp) -> None:
        with suppress(RotaError):  # The screen behind says why.
            for tab, noun in (("workflows", "Workflow"), ("services", "Service")):
                names = [each["name"] for each in await app.client.get(tab)]
                self._named += [(f"{noun} {name}", partial(app.go_to, tab, name)) for name in names]
            self._named += [
                (f"Task {task['id']}: {task['title']}", partial(app.open, OpenTask(task["id"])))
                for task in await app.client.get("tasks")
            ]

    async def discover(self) -> Hits:
        for title, command in self._here:
            yield DiscoveryHit(Content(title), command, text=title)

    async def search(self, query: str) -> Hits:
        await asyncio.shield(self._naming)
        words = query.casefold().split()
        found = [
            each for each in self._here + self._named if all(word in each[0].casefold() for word in words)
        ]
        for title, command in sorted(found, key=lambda each: len(each[0]))[:_MOST_HITS]:
            yield Hit(1 / len(title), Content(one_line(title)), command, text=one_line(title))
