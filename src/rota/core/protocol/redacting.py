"""The two forms of an entry: redacted, to be stored and shown, and as it was written, to be acted on.

Where they differ, `verbatim` holds what was written, with a token in place of each known secret. So a turn
that resumes has the person's words and the model's calls exactly, and the store still holds no known secret.
"""

from typing import Any, TypeVar

from msgspec.structs import replace

from rota.core.errors import Refused
from rota.core.protocol.entries import Message, Summary, ToolCall
from rota.core.redaction import REDACTED, Redactor, each_string

Request = TypeVar("Request", Message, Summary)


def stored_request(entry: Request, redactor: Redactor) -> Request:
    shown = redactor.text(entry.text)
    return (
        replace(entry, text=shown, verbatim=redactor.tokenize(entry.text)) if shown != entry.text else entry
    )


def written_request(entry: Request, redactor: Redactor) -> Request:
    """A secret that is no longer known stays hidden, since the conversation has to go on."""
    if entry.verbatim is None:
        return entry
    return replace(entry, text=redactor.detokenize(entry.verbatim, missing=REDACTED), verbatim=None)


def stored_call(call: ToolCall, redactor: Redactor) -> ToolCall:
    shown = redactor.within(call.arguments)
    verbatim = each_string(call.arguments, redactor.tokenize) if _holds_mark(shown) else None
    return ToolCall(call.id, redactor.text(call.tool), shown, verbatim)


def written_call(call: ToolCall, redactor: Redactor) -> ToolCall:
    """Raises `Refused` if what was written cannot be had. The redacted form is never a stand-in for it."""
    if call.verbatim is not None:
        try:
            return ToolCall(call.id, call.tool, each_string(call.verbatim, redactor.detokenize))
        except Refused as error:
            raise Refused(f"It was not run. {error} Make the call again.") from None
    if _holds_mark(call.arguments):
        raise Refused(
            f"It was not run, because {REDACTED} took the place of a part of it. Make the call again."
        )
    return call


def _holds_mark(arguments: dict[str, Any]) -> bool:
    return REDACTED in repr(arguments)
