"""Results for the calls that a turn leaves open, since providers refuse a conversation that has any."""

from rota.core.protocol.entries import (
    Decision,
    Entry,
    Progress,
    Result,
    ToolCall,
    unanswered_calls,
)

_NEVER_RAN = "The turn ended before this call ran."
_UNKNOWN = "The turn ended during this call, so its result is unknown. Check before doing it again."
_TAKEN_BACK = (
    "[The command's changes to protected paths need the person's yes, and were taken back. "
    "The turn ended without one.]"
)


def closing_results(tail: list[Entry]) -> list[Result]:
    """`tail` is the turn's latest reply and what follows it."""
    return [_result(call, tail) for call in unanswered_calls(tail)]


def _result(call: ToolCall, tail: list[Entry]) -> Result:
    for entry in reversed(tail):
        match entry:
            case Decision(call=call.id, allowed=True):
                return Result(call.id, call.tool, _UNKNOWN, failed=True)
            case Progress(call=call.id, state={"output": str(output)}):
                return Result(call.id, call.tool, f"{output}\n{_TAKEN_BACK}")
    return Result(call.id, call.tool, _NEVER_RAN, failed=True)
