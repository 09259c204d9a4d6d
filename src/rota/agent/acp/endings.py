"""What an outside agent's errors, stop reasons and accounts come to."""

import json
import re
from datetime import UTC, datetime

from acp.exceptions import RequestError

from rota.agent.acp.events import Json
from rota.agent.acp.process import AUTH_REQUIRED
from rota.core.agent_errors import says_signed_out, says_used_up
from rota.core.outcomes import Outcome
from rota.core.protocol.messages import Ended, Usage
from rota.core.protocol.spec import AgentSpec

_QUOTA_EXCEEDED = -32003
_RESETS = r'"resets_?[aA]t": "?(\d{4}-[\dT:.+Z-]+|\d{10})\b'
_STOPS = {
    "max_tokens": (Outcome.LIMITED, "ran out of tokens before it had finished"),
    "max_turn_requests": (Outcome.LIMITED, "reached its own limit of requests"),
    "refusal": (Outcome.FAILED, "refused to go on"),
}


def from_error(agent: AgentSpec, error: RequestError) -> Ended:
    data = json.dumps(error.data, ensure_ascii=False)
    said = str(error).removeprefix("Internal error").lstrip(": ") or _message_in(error.data)
    if error.code == _QUOTA_EXCEEDED or (error.code != AUTH_REQUIRED and says_used_up(said + data)):
        resets = f" It resets at {_say_time(found[1])}." if (found := re.search(_RESETS, data)) else ""
        return Ended(Outcome.LIMITED, f"The plan of {agent.name} is used up for now.{resets} It says: {said}")
    if error.code == AUTH_REQUIRED or says_signed_out(said):
        return Ended(Outcome.FAILED, f"{agent.logged_out} It says: {said}")
    return Ended(Outcome.FAILED, f"{agent.name} failed: {said}")


def from_stop(agent: AgentSpec, reason: str) -> Ended:
    if reason == "end_turn":
        return Ended(Outcome.SUCCESS)
    outcome, words = _STOPS.get(reason, (Outcome.FAILED, f"stopped before it had finished ({reason})"))
    return Ended(outcome, f"{agent.name} {words}.")


def usage_in(answer: Json) -> Usage:
    usage = answer.get("usage") or {}
    fresh, cached, written, output = (
        int(usage.get(f"{kind}Tokens") or 0) for kind in ("input", "cachedRead", "cachedWrite", "output")
    )
    # Most count cached tokens apart from other input. The total gives away one that does not.
    apart = (usage.get("totalTokens") or 0) - (usage.get("thoughtTokens") or 0) != fresh + output
    return Usage(fresh + cached + written if apart else fresh, cached, output)


def _message_in(data: object) -> str:
    words = data.get("message") or data.get("details") if isinstance(data, dict) else None
    return str(words or data or "an internal error")


def _say_time(moment: str) -> str:
    parsed = datetime.fromtimestamp(int(moment), UTC) if moment.isdigit() else datetime.fromisoformat(moment)
    return f"{parsed.astimezone():%Y-%m-%d %H:%M %Z}"
