"""Counting a reply's tokens as it arrives, since a server may ignore the most that it was allowed."""

from pydantic_ai.messages import (
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)

_CHARACTERS_PER_TOKEN = 4


class OutputMeter:
    """An estimate: most servers send a token at a time, and the rest are judged by length."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._pieces = self._characters = 0

    @property
    def tokens(self) -> int:
        return max(self._pieces, self._characters // _CHARACTERS_PER_TOKEN)

    def add(self, piece: str) -> None:
        self._pieces += 1
        self._characters += len(piece)


def output_in(event: ModelResponseStreamEvent) -> str | None:
    """The text, reasoning or arguments that an event adds. Empty, if it is in a form of its own."""
    match event:
        case PartStartEvent(part=TextPart(content=text) | ThinkingPart(content=text)):
            return text or None
        case PartStartEvent(part=ToolCallPart() as call):
            return call.args_as_json_str() if call.args else ""
        case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
            return text or None
        case PartDeltaEvent(delta=ThinkingPartDelta(signature_delta=None) as delta):
            return delta.content_delta or ""
        case PartDeltaEvent(delta=ToolCallPartDelta(args_delta=arguments)) if arguments:
            return str(arguments)
    return None
