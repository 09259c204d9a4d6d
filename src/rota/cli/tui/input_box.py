"""Typed text: it goes in in the order typed, and is kept until the daemon has taken it."""

import asyncio
from typing import cast

from textual.events import Key
from textual.widgets import Input, TextArea

from rota.cli.tui.base import BaseApp


class TypingBox(TextArea):
    """What differs from `original` outlives the box, as the app's unsent text called `what`."""

    def __init__(self, what: str, original: str = "", *, placeholder: str = "") -> None:
        super().__init__(original, placeholder=placeholder, compact=True, highlight_cursor_line=False)
        self.what, self.original = what, original

    @property
    def _unsent(self) -> dict[str, str]:
        return cast(BaseApp, self.app).unsent

    def on_mount(self) -> None:
        if kept := self._unsent.get(self.what):
            self.put(kept)

    def put(self, text: str) -> None:
        """As an edit, which Ctrl-Z undoes."""
        self.move_cursor(self.replace(text, (0, 0), self.document.end).end_location)

    def on_text_area_changed(self) -> None:
        self._unsent[self.what] = "" if self.text == self.original else self.text


def forget_sent(app: BaseApp, what: str, sent: str) -> None:
    """What has been typed since stays."""
    rest = app.unsent[what] = app.unsent.get(what, "").removeprefix(sent)
    for box in (box for screen in app.screen_stack for box in screen.query(TypingBox)):
        if box.what == what:
            box.put(rest)


async def edit_in_order(box: Input | TextArea, key: Key) -> bool:
    """Let the box catch up, then return whether the key was one of its own commands, and is done.

    Textual queues letters for the box but runs bindings from the application. Of keys that arrive together
    over SSH, Backspace would otherwise remove the wrong letter, and Esc overtake the last word.
    """
    caught_up = asyncio.Event()
    if box.call_later(caught_up.set):
        await caught_up.wait()
    bound = box.app.active_bindings.get(key.key)
    return bound is not None and bound.node is box and await box.app.run_action(bound.binding.action, box)
