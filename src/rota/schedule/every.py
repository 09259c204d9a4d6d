"""`@every`: periods of real time, all counted from one origin."""

from math import gcd, lcm
from typing import NamedTuple

from rota.core.durations import HOUR, MINUTE, parse_duration, say_duration
from rota.core.errors import Invalid
from rota.schedule.errors import TimetableError
from rota.schedule.pattern import comb


class Every(NamedTuple):
    """Periods and instants are whole seconds.

    The beat extends before its origin too, so arming it under a clock that ran ahead silences nothing.
    """

    periods: tuple[int, ...] = ()
    origin: int = 0

    def firsts_from(self, second: int) -> list[int]:
        return [second + (self.origin - second) % period for period in self.periods]

    def lasts_until(self, second: int) -> list[int]:
        return [second - (second - self.origin) % period for period in self.periods]

    def count_within(self, first: int, last: int) -> int:
        """By inclusion and exclusion, so that a second on which several periods fall counts once."""
        terms: list[tuple[int, int]] = []
        for period in self.periods:
            terms += [(period, 1), *((lcm(period, other), -sign) for other, sign in terms)]
        return sum(
            sign * ((last - self.origin) // period - (first - 1 - self.origin) // period)
            for period, sign in terms
        )

    def whole_minutes(self, start: int, end: int) -> int:
        """Bit `n` is set if a beat falls exactly on minute `start + n`."""
        minutes = 0
        for period in self.periods:
            common = gcd(period, 60)
            if self.origin % common == 0:
                step = period // common
                # Solves 60 * minute = origin (mod period).
                minute = self.origin // common * pow(60 // common, -1, step)
                minutes |= comb((minute - start) % step, step, end - start)
        return minutes


def read_period(text: str) -> int:
    if not text:
        raise TimetableError("@every needs a duration, as in '@every 90s' or '@every 1h30m'.")
    try:
        period = parse_duration(text)
    except Invalid as error:
        raise TimetableError(f"@every needs a duration: {error}") from None
    if period == 0:
        raise TimetableError("@every needs a duration of a second or more, as in '@every 90s'.")
    return period


def say_period(period: int) -> str:
    words = say_duration(period, units=4)
    return "every " + {1: "second", MINUTE: "minute", HOUR: "hour", 24 * HOUR: "24 hours"}.get(period, words)
