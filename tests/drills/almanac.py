"""Random timings, and the times that they owe, listed one by one from the manual's rules.

Nothing here comes from Rota: a timing is made twice, as the keys of a workflow and as a calendar.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from math import floor, inf
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY = 86400
ZONES = [
    ZoneInfo(name)
    for name in (
        "UTC",
        "Europe/London",
        "America/New_York",
        "America/Los_Angeles",
        "America/Santiago",
        "Asia/Kathmandu",
        "Australia/Lord_Howe",
        "Pacific/Chatham",
    )
]
DAYS = [  # In cron, in words, and as a test.
    *[("* * *", "every day", lambda day: True)] * 4,
    ("* * 1-5", "on weekdays", lambda day: day.weekday() < 5),
    ("* * sun", "on Sundays", lambda day: day.weekday() == 6),
    ("31 * *", "on the 31st of every month", lambda day: day.day == 31),
    ("L * *", "on the last day of every month", lambda day: (day + timedelta(1)).day == 1),
    ("* * 0#2", "on the second Sunday of the month", lambda day: day.weekday() == 6 and 7 < day.day < 15),
]


class Schedule(NamedTuple):
    text: str
    notation: str
    minutes: Sequence[int] = ()
    names_day: Callable[[date], bool] | None = None
    period: int = 0
    is_cadence: bool = False

    def instants(self, after, until, zone, origin):
        if self.period:
            first = floor(after) + 1
            yield from range(first + (origin - first) % self.period, floor(until) + 1, self.period)
            return
        day, last_day = wall(after - 7200, zone).date(), wall(until + 7200, zone).date()
        while day <= last_day:
            for minute in self.minutes if self.names_day(day) else ():
                moment = datetime.combine(day, time(*divmod(minute, 60)))
                yield from (each for each in self._when_shown(moment, zone) if after < each <= until)
            day += timedelta(1)

    def _when_shown(self, moment, zone):
        first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        if first <= second:
            return (first, second) if self.notation == "hourly" else (first,)
        if self.notation == "rule":  # The clocks skip it.
            while wall(second, zone) < moment:
                second += 60
            return (second,)
        return (first,) if self.notation == "cron" else ()


class Timing(NamedTuple):
    schedules: list[Schedule]
    zone: ZoneInfo | None
    starts: datetime | None
    until: date | None

    def keys(self):
        keys = {"timezone": self.zone, "starts": self.starts, "until": self.until}
        texts = [schedule.text for schedule in self.schedules]
        return {"schedule": texts} | {key: str(value) for key, value in keys.items() if value}

    def allows(self, shown):
        return (not self.starts or shown >= self.starts) and (not self.until or shown.date() <= self.until)


def wall(instant, zone):
    return datetime.fromtimestamp(instant, zone).replace(tzinfo=None)


def random_schedule(random):
    cron_days, days, names_day = random.choice(DAYS)
    hours, minute = (
        sorted(random.sample([0, 1, 2, 3, 9, 12, 17, 23], random.randint(1, 3))),
        random.randrange(60),
    )
    minutes = [hour * 60 + minute for hour in hours]
    match random.choice(["cron"] * 3 + ["rule"] * 3 + ["hourly", "interval", "every"]):
        case "cron":
            return Schedule(f"{minute} {','.join(map(str, hours))} {cron_days}", "cron", minutes, names_day)
        case "rule":
            times = ", ".join(f"{hour:02}:{minute:02}" for hour in hours)
            return Schedule(f"{days} at {times}", "rule", minutes, names_day)
        case "hourly":
            minutes = range(minute, 1440, 60)
            return Schedule(f"{minute} * {cron_days}", "hourly", minutes, names_day, is_cadence=True)
        case "interval":
            text = f"every 45 minutes from 00:{minute:02} to 06:00 {days}"
            return Schedule(text, "rule", range(minute, 361, 45), names_day, is_cadence=True)
    period = random.choice([1800, 5417, 7 * 3600, 3 * DAY])
    return Schedule(f"@every {period}s", "every", period=period, is_cadence=True)


def random_timing(random, today):
    schedules = [random_schedule(random) for _ in range(random.choice([1, 1, 1, 2, 3]))]
    # The manual does not say what a journey does to a list of both set times and a cadence.
    stays_put = len({schedule.is_cadence for schedule in schedules}) > 1 or random.random() < 0.4
    starts = datetime.combine(today + timedelta(random.randint(-9, 60)), time(12, 30))
    until = today + timedelta(random.randint(130, 300))
    return Timing(
        schedules,
        random.choice(ZONES) if stays_put else None,
        starts if random.random() < 0.2 else None,
        until if random.random() < 0.2 else None,
    )


class Owed(NamedTuple):
    due: float
    seen: float
    too_late: bool


@dataclass
class Account:
    """The times that one workflow owes a record for, in the order in which they came."""

    owed: list[Owed]
    timing: Timing | None = None
    catch_up: bool | str | None = None
    paused: bool = False
    since: float = 0
    origin: int = 0
    latest: datetime | None = None  # The last time owed, in the zone that it came in.

    def start(self, timing, now):
        self.timing, self.since, self.origin, self.latest = timing, now, floor(now), None

    def resume(self, now):
        self.paused, self.since = False, max(self.since, now)

    def look(self, now, local_zone, *, was_awake=False, was_undefined=False):
        if self.since > now + DAY:
            self.since, self.origin, self.latest = now, min(self.origin, floor(now)), None
        elif self.since > now:  # Only a time that has its record is spared when it comes again.
            self.since = max(now, self.latest.timestamp() if self.latest else now)
        zone = self.timing.zone or local_zone
        for due in [] if self.paused else self._times(now, zone):
            seen = due if was_awake else now
            self.owed.append(Owed(due, seen, was_undefined or seen - due > self._lateness()))
            self.since, self.latest = due, datetime.fromtimestamp(due, zone)

    def _times(self, now, zone):
        schedules = self.timing.schedules
        times = {due for each in schedules for due in each.instants(self.since, now, zone, self.origin)}
        if self.latest and self.latest.tzinfo != zone and not schedules[0].is_cadence:
            # Flying west does not run this morning's 09:00 again.
            times = {due for due in times if due > self.latest.replace(tzinfo=zone, fold=0).timestamp()}
        return sorted(due for due in times if self.timing.allows(wall(due, zone)))

    def _lateness(self):
        by_default = any(schedule.notation == "rule" for schedule in self.timing.schedules)
        return {True: inf, False: 60, "6h": 6 * 3600}[by_default if self.catch_up is None else self.catch_up]
