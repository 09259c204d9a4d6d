"""Telling the model what time it is and why it was woken."""

from datetime import datetime
from zoneinfo import ZoneInfo

from rota.core.clock import Instant
from rota.core.durations import MINUTE, say_duration
from rota.core.outcomes import Trigger
from rota.store.runs import Request

_CAUSES = {
    Trigger.SCHEDULE: "started by its timetable",
    Trigger.REBOOT: "started because the computer started",
    Trigger.EVENT: "started by an outside event, which is attached as data",
    Trigger.MANUAL: "started by hand",
    Trigger.RETRY: "a retry, because the last run failed",
}


def say_now(now: Instant, zone: ZoneInfo) -> str:
    return f"It is {datetime.fromtimestamp(now, zone):%A %Y-%m-%d %H:%M} ({zone})."


def occasion(workflow: str, request: Request, now: Instant, zone: ZoneInfo) -> str:
    words = f"{say_now(now, zone)} This run of {workflow} is {_CAUSES[request.trigger]}"
    if request.due and now - request.due > MINUTE:
        words += f", {say_duration(now - request.due)} late"
    if request.stands_for > 1:
        words += f", and stands for {request.stands_for:,} {'events' if request.event else 'due times'}"
    return words + "."
