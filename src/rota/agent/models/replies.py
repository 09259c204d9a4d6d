"""Between the model library's responses and Rota's stored replies."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart

from rota.agent.secrets import Secrets, encodable
from rota.core.protocol.entries import Call, Payload, Reply
from rota.core.protocol.redacting import stored_call
from rota.core.redaction import each_string

_FORMAT = "pydantic-ai/2"
_KEPT = {"parts", "model_name", "provider_name", "canonical_system"}


def to_reply(response: ModelResponse, label: str, secrets: Secrets) -> Reply:
    made = [part for part in response.parts if isinstance(part, ToolCallPart)]
    if len({part.tool_call_id for part in made}) < len(made):  # As some local servers send them.
        for part in made:
            part.tool_call_id = f"call_{uuid4().hex[:24]}"
    calls = {part.tool_call_id: stored_call(_call(part), secrets.redactor) for part in made}
    parts = _redacted(list(response.parts), calls, secrets)
    payload = None
    if any(map(_is_providers_own, parts)):
        data = _adapter().dump_json(replace(response, parts=parts), include=_KEPT)
        payload = Payload(_FORMAT, data.decode())
    return Reply(_text(parts), label, tuple(calls.values()), payload)


def to_response(reply: Reply) -> ModelResponse:
    if reply.payload and reply.payload.format == _FORMAT:
        with suppress(ValidationError):  # Written by another version: the reply itself is enough to go on.
            return _adapter().validate_json(reply.payload.data)
    text = [TextPart(reply.text)] if reply.text else []
    return ModelResponse([*text, *(ToolCallPart(call.tool, call.arguments, call.id) for call in reply.calls)])


def _call(part: ToolCallPart) -> Call:
    return Call(part.tool_call_id, encodable(part.tool_name), each_string(part.args_as_dict(), encodable))


def _redacted(
    parts: list[ModelResponsePart], calls: dict[str, Call], secrets: Secrets
) -> list[ModelResponsePart]:
    text = _text(parts)
    hidden = secrets.hide(text)
    kept: list[ModelResponsePart] = []
    for part in parts:
        if isinstance(part, ToolCallPart):
            call = calls[part.tool_call_id]
            kept.append(
                ToolCallPart(
                    call.tool,
                    call.arguments,
                    call.id,
                    id=part.id,
                    provider_name=part.provider_name,
                    provider_details=part.provider_details,
                )
            )
        elif isinstance(part, ThinkingPart):
            # Signed reasoning cannot be edited, only left out.
            if secrets.hide(part.content) == part.content:
                kept.append(part)
        elif isinstance(part, TextPart):
            if hidden == text:
                kept.append(part)
            elif not _text(kept):  # A secret may straddle two parts, so they become one.
                kept.append(TextPart(hidden))
    return kept


def _is_providers_own(part: ModelResponsePart) -> bool:
    return isinstance(part, ThinkingPart) or any(
        getattr(part, name, None) for name in ("id", "provider_details")
    )


def _text(parts: list[ModelResponsePart]) -> str:
    return "".join(part.content for part in parts if isinstance(part, TextPart))


@cache
def _adapter() -> TypeAdapter[ModelResponse]:
    return TypeAdapter(ModelResponse)
