"""Screens to write on: the text of an outbox item, and a new task."""

import os
from abc import abstractmethod
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Static

from rota.cli.tui.actions import EditOutboxItem, KeyAction, OnScreen, OpenTask, edit_of
from rota.cli.tui.input_box import TypingBox, forget_sent
from rota.cli.tui.view import View, line_of


class WritingScreen(View):
    """Enter only starts a new line, so that no pasted text can send itself."""

    AUTO_FOCUS = "TypingBox"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "send", priority=True)]

    def __init__(self, heading: str, box: TypingBox) -> None:
        super().__init__()
        self._heading, self._box = Static(line_of((heading, "bold")), classes="heading"), box

    @abstractmethod
    async def _send(self, text: str) -> None: ...

    def body(self) -> ComposeResult:
        yield self._heading
        yield self._box

    async def load(self) -> None:
        """Nothing changes under the person's hands."""

    def hints(self) -> list[tuple[str, str]]:
        return [*super().hints(), ("ctrl+z", "undo")]

    def action_send(self) -> None:
        if self._box.text == self._box.original:
            self.rota_app.show_status("There is nothing new to send. Esc goes back.", "yellow")
        else:
            self.rota_app.send_typed(self._box.what, partial(self._send, self._box.text))


class OutboxItemScreen(WritingScreen):
    def __init__(self, edit: EditOutboxItem) -> None:
        super().__init__(edit.words, TypingBox(edit_of(edit.ref), edit.body))
        self._ref, self._version = edit.ref, edit.version

    def key_actions(self) -> list[KeyAction]:
        return [KeyAction("ctrl+s", "save", OnScreen("send"))]

    async def _send(self, text: str) -> None:
        app, box = self.rota_app, self._box
        item = await app.client.patch("outbox", self._ref, body=text, version=self._version)
        box.original, self._version = text, item["version"]
        app.saved_versions.add(self._version)
        if app.unsent.get(box.what) == text:  # Otherwise the person has typed on.
            del app.unsent[box.what]
            await app.close(self)
        app.show_status(f"Saved. {item['words']}", "green")


class NewTaskScreen(WritingScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,shift+tab", "app.focus_next", priority=True),
        Binding("ctrl+t", "worktree", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__("New task", TypingBox("new task", placeholder="What should the agent do?"))
        self._folder = Input(placeholder="An empty one of its own", compact=True, select_on_focus=False)
        self._worktree = Static(classes="field")

    def body(self) -> ComposeResult:
        yield from super().body()
        yield Horizontal(Static(line_of(("Folder    ", "grey"))), self._folder, id="folder", classes="field")
        yield self._worktree

    def on_mount(self) -> None:
        self._folder.insert_text_at_cursor(self.rota_app.task_folder)
        self._draw_worktree()

    def key_actions(self) -> list[KeyAction]:
        return [
            KeyAction("ctrl+s", "start", OnScreen("send")),
            KeyAction("ctrl+t", "worktree", OnScreen("worktree")),
        ]

    def hints(self) -> list[tuple[str, str]]:
        start, *rest = super().hints()
        return [start, ("tab", "message" if self.focused is self._folder else "folder"), *rest]

    def action_worktree(self) -> None:
        self.rota_app.task_has_worktree = not self.rota_app.task_has_worktree
        self._draw_worktree()

    def on_input_changed(self) -> None:
        self.rota_app.task_folder = self._folder.value

    def on_input_submitted(self) -> None:
        self.set_focus(self._box)

    def _draw_worktree(self) -> None:
        has_one = self.rota_app.task_has_worktree
        words = "Yes: a private checkout, whose changes you land" if has_one else "No: it works in the folder"
        self._worktree.update(line_of(("Worktree  ", "grey"), (words, "")))

    async def _send(self, text: str) -> None:
        app, folder = self.rota_app, self._folder.value.strip()
        config: dict[str, object] = {"worktree": True} if app.task_has_worktree else {}
        if folder:  # The daemon is in another folder, but has the same home.
            config["workdir"] = folder if folder.startswith("~") else os.path.abspath(folder)
        await app.client.share_environment()
        answer = await app.client.post("tasks", message=text, keys=config)
        forget_sent(app, self._box.what, text)
        if await app.close(self):
            await app.open(OpenTask(answer["task"]))
        else:
            app.show_status(answer["words"], "green")
