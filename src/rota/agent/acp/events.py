"""What comes from an outside agent. One queue keeps these in order, even while the person is asked."""

import asyncio
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]


class Update(NamedTuple):
    body: Json


class Permission(NamedTuple):
    call: Json
    options: list[Json]
    chosen: asyncio.Future[str | None]

    def option(self, kind: str) -> str | None:
        return next((each["optionId"] for each in self.options if each.get("kind") == kind), None)


class TellRequest(NamedTuple):
    message: str
    recorded: asyncio.Future[None]


class PromptFinished(NamedTuple):
    prompt: asyncio.Task[Json]


Event: TypeAlias = Update | Permission | TellRequest | PromptFinished
