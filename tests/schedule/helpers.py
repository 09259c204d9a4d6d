from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from rota.schedule.errors import TimetableError
from rota.schedule.parsing import parse


def read(schedule, local="UTC", **keys):
    return parse(schedule, local_zone=ZoneInfo(local), **keys)


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


def upcoming(timetable, after, count):
    times, instant = [], at(after)
    while len(times) < count and (instant := timetable.next_after(instant)) is not None:
        times.append(datetime.fromtimestamp(instant, timetable.zone).isoformat())
    return times


def refusal(schedule, **keys):
    with pytest.raises(TimetableError) as raised:
        read(schedule, **keys)
    return raised.value
