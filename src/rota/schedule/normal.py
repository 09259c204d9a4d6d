"""The normal form, which is the same however a timing is spelled.

It is stored, and a workflow whose normal form changes starts afresh. So what this writes must never change.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rota.core.durations import write_duration
from rota.schedule.days import EVERY_WEEK, LAST, LAST_WEEKDAY, WEEKDAYS, Days
from rota.schedule.pattern import Kind, Pattern

_HOUR = (1 << 60) - 1
_MARKS = {LAST: "L", LAST_WEEKDAY: "LW"}


def write_patterns(patterns: Iterable[Pattern]) -> list[str]:
    times: dict[tuple[Kind, Days], int] = {}
    for pattern in patterns:
        shared = pattern.kind, pattern.days
        times[shared] = times.get(shared, 0) | pattern.times
    return sorted(f"{kind} {_write_times(bits)} {_write_days(days)}" for (kind, days), bits in times.items())


def write_periods(periods: Sequence[int]) -> list[str]:
    """A period adds nothing beside one that divides it."""
    return [
        f"every {write_duration(period)}"
        for period in sorted(periods)
        if not any(period % other == 0 for other in periods if other < period)
    ]


def _write_times(times: int) -> str:
    """Hours that share their minutes go together: `9-16:0,30+17:0`."""
    hours_by_minutes: dict[int, int] = {}
    for hour in range((times.bit_length() + 59) // 60):
        if minutes := (times >> (hour * 60)) & _HOUR:
            hours_by_minutes[minutes] = hours_by_minutes.get(minutes, 0) | 1 << hour
    return "+".join([f"{_write_bits(hours)}:{_write_bits(bits)}" for bits, hours in hours_by_minutes.items()])


@lru_cache(maxsize=512)
def _write_bits(bits: int) -> str:
    numbers = [number for number in range(bits.bit_length()) if bits >> number & 1]
    if len(numbers) > 2:
        first, last, step = numbers[0], numbers[-1], numbers[1] - numbers[0]
        if numbers == list(range(first, last + 1, step)):
            return f"{first}-{last}" if step == 1 else f"{first}-{last}/{step}"
    return ",".join(map(str, numbers))


@lru_cache(maxsize=512)
def _write_days(days: Days) -> str:
    dates = ",".join(_MARKS.get(number, str(number)) for number in days.dates)
    weekdays = ",".join(
        WEEKDAYS[weekday][:3].lower() + ("" if week == EVERY_WEEK else f"#{_MARKS.get(week, week)}")
        for weekday, week in days.weekdays
    )
    within_month = ("|" if days.either else "&").join(filter(None, (dates, weekdays)))
    return f"{within_month or '*'} {','.join(map(str, days.months)) or '*'} {days.year or '*'}"
