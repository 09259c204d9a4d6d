"""A turn's entries as the lines that a reader sees."""

from collections.abc import Iterable

from msgspec import json

from rota.core.protocol.entries import Call, Change, Decision, Message, Note, Reply, Result, Summary
from rota.core.text import call_on_one_line, one_line
from rota.server.views.endings import say_actor
from rota.server.views.formatting import Moment
from rota.server.views.shapes import CallView, Line
from rota.store.entries import Stored
from rota.store.turns import Turn


def fold(turn: Turn, stored: Iterable[Stored], moment: Moment) -> list[Line]:
    lines: list[Line] = []
    calls: dict[str, CallView] = {}
    for number, instant, entry in stored:
        at, first = moment.iso(instant), len(lines)
        match entry:
            case Message():
                lines.append(Line("message", at, "workflow" if turn.is_run else "you", entry.text))
                lines += (
                    Line("note", at, "rota", f"Attached: {one_line(each.name)}", attached=each.text)
                    for each in entry.attachments
                )
            case Reply():
                if entry.text.strip():
                    lines.append(Line("reply", at, entry.model, entry.text))
                for call in entry.calls:
                    calls[call.id] = CallView(call.tool, call.arguments, say_call(call), None, False, None)
                    lines.append(Line("call", at, entry.model, calls[call.id].words, calls[call.id]))
            case Decision() if entry.call in calls:
                calls[entry.call].decider = entry.decider
                calls[entry.call].decision_words = _say_decision(entry)
            case Result() if entry.call in calls:
                calls[entry.call].result, calls[entry.call].failed = entry.text, entry.failed
                calls[entry.call].diff = entry.diff or calls[entry.call].diff
            case Change() if entry.call in calls:
                calls[entry.call].diff = (calls[entry.call].diff or "") + entry.diff
            case Summary():
                what = "Handover for the next run" if entry.handover else "Summary of the work so far"
                lines.append(Line("summary", at, what, entry.text))
            case Note():
                lines.append(Line("note", at, "rota", entry.text))
        for part, line in enumerate(lines[first:]):
            line.entry, line.part = number, part
    return lines


def _say_decision(decision: Decision) -> str:
    who = f"the {decision.decider}" if decision.decider in ("guard", "judge") else say_actor(decision.decider)
    return f"{'Allowed' if decision.allowed else 'Refused'} by {who}. {one_line(decision.why, 600)}".strip()


def say_call(call: Call) -> str:
    """The tool, and the argument that says most about it."""
    telling = next(
        (
            call.arguments[key]
            for key in ("command", "url", "pattern", "path", "file_path", "filePath", "message", "title")
            if key in call.arguments
        ),
        None,
    )
    rest = json.encode(call.arguments).decode() if call.arguments else ""
    return call_on_one_line(f"{call.tool} {telling if isinstance(telling, str) else rest}")
