"""The conversation as a model sees it, made from entries alone."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Literal, NamedTuple

from msgspec import json
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ThinkingPart,
    ToolReturnPart,
    UserPromptPart,
)

from rota.agent.compactions import request_in
from rota.agent.models.replies import to_response
from rota.agent.prompts import ABANDONED, summary_text, user_text
from rota.core.protocol.entries import Call, Entry, Message, Reply, Result, Summary, unanswered_calls

_REASONING_FIELDS = ("reasoning", "reasoning_content")
_FRAMING_BYTES = 200  # More than a provider adds around an entry or Rota around an attachment.


class Count(NamedTuple):
    """The tokens that a server found in a window when it had this size."""

    size: int
    tokens: int


class Window:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.request = Message("", "")  # The latest.
        self._empty()
        for entry in entries:
            self.add(entry)

    def _empty(self) -> None:
        self.messages: list[ModelMessage] = []
        self.size = 0  # In bytes. No token is shorter than one.
        self.counted: Count | None = None
        self.replies = 0
        self._entries: list[Entry] = []
        self._no_reasoning: list[ThinkingPart] = []

    @property
    def open_calls(self) -> list[Call]:
        return unanswered_calls(self._entries)

    @property
    def answered(self) -> bool:
        """The model has had the last word."""
        return any(isinstance(entry, Reply) and not entry.calls for entry in self._entries[-1:])

    def add(self, entry: Entry) -> None:
        match entry:
            case Message():
                self._abandon_open_calls()
                self._tell(UserPromptPart(user_text(entry)))
                self.size += _FRAMING_BYTES * len(entry.attachments)
                self.request = entry
            case Summary() if not (entry.handover and self._entries):
                self._empty()
                self._tell(UserPromptPart(summary_text(entry)))
                self.request = request_in(entry) or self.request
            case Result() if any(call.id == entry.call for call in self.open_calls):
                outcome: Literal["failed", "success"] = "failed" if entry.failed else "success"
                self._tell(ToolReturnPart(entry.tool, entry.text, entry.call, outcome=outcome))
            case Reply():
                self._abandon_open_calls()  # An outside agent's may overlap.
                self.replies += 1
                if entry.text or entry.calls:
                    self.messages.append(self._with_reasoning(to_response(entry)))
            case _:
                return
        self._entries.append(entry)
        self.size += len(json.encode(entry)) + _FRAMING_BYTES

    def asking(self, question: str) -> "Window":
        """A copy that ends with this question, for an exchange that the conversation will not remember."""
        aside = copy(self)
        aside.messages, aside._entries = list(self.messages), list(self._entries)
        aside.add(Message(question, ""))
        return aside

    def passages(self) -> list[str]:
        """The conversation as plain text, an entry at a time."""
        return [_passage(entry) for entry in self._entries]

    def _abandon_open_calls(self) -> None:
        """Providers refuse a call that has no result."""
        for call in self.open_calls:
            self.add(Result(call.id, call.tool, ABANDONED, failed=True))

    def _with_reasoning(self, response: ModelResponse) -> ModelResponse:
        """Some chat servers, having once sent a reasoning field, want it back with every later call."""
        for part in response.parts:
            if isinstance(part, ThinkingPart):
                self._no_reasoning = [replace(part, content="")] if part.id in _REASONING_FIELDS else []
                return response
        return (
            replace(response, parts=[*self._no_reasoning, *response.parts])
            if response.tool_calls
            else response
        )

    def _tell(self, part: UserPromptPart | ToolReturnPart) -> None:
        """The results of one reply's calls must travel together."""
        last = self.messages[-1] if self.messages else None
        if isinstance(last, ModelRequest) and isinstance(part, ToolReturnPart):
            self.messages[-1] = ModelRequest([*last.parts, part])
        else:
            self.messages.append(ModelRequest([part]))


def _passage(entry: Entry) -> str:
    match entry:
        case Message():
            return f"The person: {user_text(entry)}"
        case Reply():
            calls = [f"{call.tool}({json.encode(call.arguments).decode()})" for call in entry.calls]
            return " ".join(["You:", entry.text, *calls])
        case Result():
            return f"{entry.tool} {'failed' if entry.failed else 'gave'}: {entry.text}"
    return summary_text(entry) if isinstance(entry, Summary) else ""
