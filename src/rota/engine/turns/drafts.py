"""Replies as they are being written. They are shown, and never stored."""

from rota.core.protocol.messages import Delta
from rota.core.signal import Signal


class Drafts:
    def __init__(self) -> None:
        self._texts: dict[int, str] = {}
        self.changed = Signal()

    def of(self, turn: int) -> str:
        return self._texts.get(turn, "")

    def extend(self, turn: int, delta: Delta) -> None:
        self._texts[turn] = ("" if delta.restart else self.of(turn)) + delta.text
        self.changed.send()

    def clear(self, turn: int) -> None:
        self._texts.pop(turn, None)
