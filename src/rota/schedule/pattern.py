"""The engine under both cron and rules: some days, and some minutes of each.

A set of minutes is an integer with one bit a minute. A zone's offset is then a shift, two schedules
combine with `|`, and a year's times are counted by one `bit_count`, however many there are.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from zoneinfo import ZoneInfo

from rota.schedule.days import DAY_MINUTES, Days, lowest_bit
from rota.schedule.zones import offset_spans

_DAY_BYTES = DAY_MINUTES // 8
_EMPTY_DAY = bytes(_DAY_BYTES)
# In any zone, a day's minutes fall within the UTC day of that date and the days either side of it.
_REACH = 3 * DAY_MINUTES


class PatternKind(StrEnum):
    """What happens when the clocks change. The values are part of the stored normal form."""

    HOURLY = "hourly"
    CRON = "cron"
    RULE = "rule"


@dataclass(frozen=True, slots=True)
class Pattern(ABC):
    """Every minute taken or returned is counted from the epoch, in UTC."""

    kind: PatternKind
    days: Days
    times: int
    """A bit for each minute of the day, on the wall clock."""

    @property
    @abstractmethod
    def sentence(self) -> str: ...

    @property
    @abstractmethod
    def is_cadence(self) -> bool:
        """Whether it says how often to run, rather than at what time of day."""

    def first_from(self, start: int, zone: ZoneInfo) -> int | None:
        while (day := self.days.first_from(start // DAY_MINUTES - 1)) is not None:
            start = max(start, (day - 1) * DAY_MINUTES)
            if due := self.between(start, start + _REACH, zone):
                return start + lowest_bit(due)
            start += _REACH
        return None

    def last_before(self, end: int, zone: ZoneInfo) -> int | None:
        while (day := self.days.last_until(end // DAY_MINUTES + 1)) is not None:
            start = min(end, (day + 2) * DAY_MINUTES) - _REACH
            if due := self.between(start, start + _REACH, zone):
                return start + due.bit_length() - 1
            end = start
        return None

    def between(self, start: int, end: int, zone: ZoneInfo) -> int:
        """Bit `n` is set if minute `start + n` is due. `end` is excluded, and at most `SPAN` away."""

        def read_clock(first: int, stop: int, offset: int) -> int:
            first, stop = max(first, start), min(stop, end)
            return (
                self._wall_clock_minutes(first + offset, stop - first) << (first - start)
                if first < stop
                else 0
            )

        due = 0
        for change, next_change, offset, jump in offset_spans(zone, start):
            if next_change <= start or change >= end:
                continue
            repeated = -jump if jump < 0 and self.kind is not PatternKind.HOURLY else 0
            due |= read_clock(change + repeated, next_change, offset)
            if jump <= 0:
                continue
            old_offset = offset - jump
            if self.kind is PatternKind.CRON:
                due |= read_clock(change, change + jump, old_offset)
            elif (
                self.kind is PatternKind.RULE
                and change >= start
                and self._wall_clock_minutes(change + old_offset, jump)
            ):
                due |= 1 << (change - start)
        return due

    def _wall_clock_minutes(self, start: int, length: int) -> int:
        """The named minutes among these, on a clock that never changes."""
        first_day, into_day = divmod(start, DAY_MINUTES)
        named = self.days.among(first_day, (into_day + length - 1) // DAY_MINUTES + 1)
        full_day = self.times.to_bytes(_DAY_BYTES)
        minutes = int.from_bytes(b"".join([full_day if bit == "1" else _EMPTY_DAY for bit in f"{named:b}"]))
        return (minutes >> into_day) & ((1 << length) - 1)


def comb(first: int, step: int, end: int) -> int:
    """The bits of `range(first, end, step)`."""
    if first >= end:
        return 0
    bits = 1 << first
    while step < end:
        bits |= bits << step
        step *= 2
    return bits & ((1 << end) - 1)
