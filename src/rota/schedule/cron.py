"""Five-field cron. cronsim reads the fields and words them; the times come from `Pattern`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rota.schedule.days import EVERY_WEEK, LAST, LAST_WEEKDAY, MONTHS, WEEKDAYS, Days, choose_days
from rota.schedule.errors import TimetableError, quoted
from rota.schedule.pattern import Pattern, PatternKind
from rota.schedule.rule import ordinal

DESCRIPTORS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    "MINUTE": ("minute", "0-59, as in 30, 0,30 or */15"),
    "HOUR": ("hour", "0-23, as in 9, 9-17, 22-23,0-5 or */6"),
    "DAY": ("day of the month", "1-31, or L for the last, as in 1,15"),
    "MONTH": ("month", "1-12 or a name, as in 1,7 or jan-mar"),
    "DOW": ("day of the week", "0-7 (both ends are Sunday) or a name, as in mon-fri, or 1#2 or 5L"),
}
_FULL_NAME = "|".join(WEEKDAYS + MONTHS).upper()


@dataclass(frozen=True, slots=True)
class Cron(Pattern):
    expression: str

    @property
    def sentence(self) -> str:
        from cronsim.explain import explain

        minute, hour, day, month, weekday = map(_normalize, self.expression.split())
        # cronsim words "0 0 1-31 * mon" as Mondays, though it names every day.
        day, weekday = day if self.days.dates else "*", weekday if self.days.weekdays else "*"
        words = explain(f"{minute} {hour} {day} {month} {weekday}")
        return re.sub(r"(\d+)th", lambda found: ordinal(int(found[1])), words[0].lower() + words[1:])

    @property
    def is_cadence(self) -> bool:
        return self.kind is PatternKind.HOURLY


def read_cron(expression: str) -> Cron:
    fields = expression.split()
    if len(fields) != 5:
        raise TimetableError(
            f"Cron has five fields (minute, hour, day of the month, month, day of the week), as in "
            f"'30 9 * * mon-fri', but {quoted(expression)} has {len(fields)}.{_surplus_hint(fields)}"
        )
    minutes, hours = _spread("MINUTE", fields[0]), _spread("HOUR", fields[1])
    kind = PatternKind.HOURLY if hours.bit_count() == 24 else PatternKind.CRON
    # Multiplying copies the hour's minutes to the start of each named hour.
    return Cron(kind, _read_days(*fields[2:]), minutes * hours, expression)


def _surplus_hint(fields: list[str]) -> str:
    if len(fields) < 5:
        return ""
    if any(field.endswith(",") for field in fields[:4]):
        return " Put no space after a comma."
    if len(fields) == 6 and re.fullmatch(r"[\d*?,/#-]+|[a-z]{3}([,-][a-z]{3})*", fields[5]):
        return " For seconds, write '@every 30s'."
    return " Keep only the first five: what to run goes in the key 'command'."


@lru_cache(maxsize=512)
def _spread(field: str, text: str) -> int:
    """A bit for each value, at its minute of the day."""
    unit, size, minutes = ("m", 60, 1) if field == "MINUTE" else ("h", 24, 60)
    values = _read_field(field, text)
    if (step := re.fullmatch(r"\*/(\d+)", text)) and int(step[1]) > size:
        raise TimetableError(
            f"Cron starts counting again after {size}{unit}, so {quoted(text)} would run every {size}{unit}. "
            f"Write {quoted(f'@every {step[1]}{unit}')}."
        )
    return sum(1 << (value * minutes) for value in values)


@lru_cache(maxsize=512)
def _read_days(day: str, month: str, weekday: str) -> Days:
    from cronsim import CronSim

    ours: dict[Any, int] = {CronSim.LAST: LAST, CronSim.LAST_WEEKDAY: LAST_WEEKDAY}
    pairs: list[tuple[int, int]] = [
        item if isinstance(item, tuple) else (item, EVERY_WEEK) for item in _read_field("DOW", weekday)
    ]
    days = choose_days(
        months=_read_field("MONTH", month),
        dates=(ours.get(number, number) for number in _read_field("DAY", day)),
        weekdays=(((number - 1) % 7, ours.get(week, week)) for number, week in pairs),
        either=day[0] not in "*?" and weekday[0] not in "*?",
    )
    if not days.ever_come():
        raise TimetableError(
            f"No date matches {quoted(f'{day} {month} {weekday}')}, so it would never run. "
            "For the last day of a month, write L as the day."
        )
    return days


def _read_field(field: str, text: str) -> set[Any]:
    from cronsim.cronsim import CronSimError, Field

    try:
        return Field[field].parse(_normalize(text))
    except CronSimError:
        name, allowed = _FIELDS[field]
        raise TimetableError(f"{quoted(text)} is not a cron {name}. Write {allowed}.") from None


def _normalize(text: str) -> str:
    """Respell what other crons accept and cronsim does not: `?`, full names, and ranges up to Sunday."""
    if text.isdigit() or text == "*":
        return text
    text = re.sub(_FULL_NAME, lambda name: name[0][:3], text.upper().replace("?", "*"))
    return re.sub(r"(?<!SUN)(?<!0)-SUN", "-7", text)
