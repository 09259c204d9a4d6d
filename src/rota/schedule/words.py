"""Reading a rule in words: what its phrases come to, or why they could mean two things."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from rota.core.durations import DAY, HOUR, MINUTE, parse_duration, write_duration
from rota.core.errors import Invalid
from rota.schedule.dates import DATE, MONTH, TimeOfDay, month_number, read_date, read_moment, read_times
from rota.schedule.days import (
    DAY_MINUTES,
    EVERY_WEEK,
    LAST,
    LAST_WEEKDAY,
    WEEKDAYS,
    Days,
    choose_days,
    one_day,
)
from rota.schedule.errors import TimetableError, quoted
from rota.schedule.phrases import DAY_GROUP, EXAMPLES, ORDINAL, TO, WEEKDAY, split_phrases
from rota.schedule.rule import WEEKS, Rule, make_rule, say_time

MOST_SET_TIMES = 48
SHORTEST_INTERVAL = 5 * MINUTE

Phrases: TypeAlias = dict[str, tuple[str, ...]]
"""A rule's words, under the names that `split_phrases` gives them."""

_WEEKDAY_NUMBERS = {name[:3].lower(): number for number, name in enumerate(WEEKDAYS)}
_WEEK_NUMBERS = {word: number for number, word in WEEKS.items()}
_NAMED_INTERVALS = {
    "half": HOUR // 2,
    "quarter": HOUR // 4,
    "other": 2 * HOUR,
    "hour": HOUR,
    "minute": MINUTE,
    "second": 1,
}
_HOURS_OF = {
    "morning": range(12),
    "afternoon": range(12, 24),
    "evening": range(12, 24),
    "night": (*range(6), *range(18, 24)),
}
# Whether a phrase speaks of days, months or times.
_SUBJECTS = {"weekdays": "d", "day_of_month": "d", "period": "d", "months": "m", "times": "t"}
_AT_MOST_ONCE = (
    "starts",
    "until",
    "date",
    "interval",
    "window",
    "opens",
    "closes",
    "past_the_hour",
    "part_of_day",
)


class ParsedRule(NamedTuple):
    rule: Rule | None
    """None when the words give only a first minute or a last day."""
    starts: datetime | None
    until: date | None


def read_words(text: str) -> ParsedRule:
    by_name: Phrases = {}
    phrases = list(split_phrases(text))
    for name, words in phrases:
        if name in by_name and name in _AT_MOST_ONCE:
            raise _clash(by_name[name][0], words)
        by_name[name] = (*by_name.get(name, ()), words)
    _refuse_ambiguous(by_name, text)
    if len(phrases) > 2:
        _refuse_two_rules_in_one(phrases, text)
    starts, until = _take_starts(by_name), None
    if "until" in by_name:
        until = read_date(_from_its_date(by_name.pop("until")[0]))
    if not by_name and (starts or until):
        return ParsedRule(None, starts, until)
    minutes = _read_interval(by_name) if "interval" in by_name else _read_set_times(by_name, text)
    return ParsedRule(make_rule(_read_days(by_name, text), minutes), starts, until)


def _refuse_ambiguous(by_name: Phrases, text: str) -> None:
    if "reboot" in by_name:
        raise TimetableError("To run when the computer starts, write '@reboot'.")
    if "relative" in by_name:
        raise TimetableError(
            f"{quoted(by_name['relative'][0])} would mean a different time whenever it was read. "
            "Give the date, as in 'once on 2028-04-03 at 09:00'."
        )
    skips = "day_of_month" in by_name and re.search(
        r"every (?!1st|first|last)" + ORDINAL + " (?!of|at)", text
    )
    if "long_interval" in by_name or (skips and "month" not in text and "months" not in by_name):
        raise TimetableError(
            f"{quoted(text)} does not say which days those are. Name them, as in 'Mondays and Thursdays at "
            "09:00' or 'on the second Tuesday of every month at 09:00', or count real time with '@every 14d'."
        )


def _refuse_two_rules_in_one(phrases: list[tuple[str, str]], text: str) -> None:
    """Read as one rule, "Mondays at 9 and Fridays at 17:00" would run at both times on both days."""
    subjects = "".join(
        _SUBJECTS.get(name, "") + "d" * (name == "months" and words[-1].isdigit()) for name, words in phrases
    )
    if re.search("d.*t.*d.*t|t.*d.*t.*d|d.*m.*d.*m|m.*d.*m.*d", subjects):
        raise TimetableError(
            f"{quoted(text)} is two rules in one. Put a semicolon between them, or give a list of schedules."
        )


def _clash(one: str, other: str) -> TimetableError:
    return TimetableError(
        f"One rule cannot say both {quoted(one)} and {quoted(other)}. "
        "Drop one, or give a list of two schedules."
    )


def _from_its_date(words: str) -> str:
    return re.sub(rf"^.*? (?={DATE})", "", words, count=1)


def _take_starts(by_name: Phrases) -> datetime | None:
    if "starts" not in by_name:
        return None
    moment = _from_its_date(by_name.pop("starts")[0])
    # In "daily from 2027-03-01 at 9" the time is the rule's own, since it has no other.
    if " at " in moment and by_name.keys().isdisjoint(("times", "interval")) and by_name.keys() - {"until"}:
        moment, time = moment.split(" at ")
        by_name["times"] = (time,)
    return read_moment(moment, "schedule")


def _read_set_times(by_name: Phrases, text: str) -> list[int]:
    for name in ("window", "opens", "closes", "past_the_hour"):
        if name in by_name:
            raise TimetableError(
                f"{quoted(by_name[name][0])} needs an interval, as in 'every 30 minutes from 09:00 to 17:00'."
            )
    if not by_name:
        raise TimetableError(f"{quoted(text)} names no time. Write a rule such as {EXAMPLES}.")
    if "times" not in by_name:
        raise TimetableError(f"{quoted(text)} needs a time of day, as in {quoted(text + ' at 09:00')}.")
    part_of_day = by_name.get("part_of_day", ("",))[0]
    times = [time for words in by_name["times"] for time in read_times(words)]
    minutes = sorted({_within(part_of_day, time) if part_of_day else time.minute for time in times})
    if "night" in part_of_day and minutes[0] < 720 and by_name.keys() & {"weekdays", "day_of_month", "date"}:
        raise TimetableError(
            f"In {quoted(text)}, {say_time(minutes[0])} could be on that day or the next. "
            "Leave out 'night', and name the day that the clock shows."
        )
    if minutes[-1] == DAY_MINUTES:
        raise TimetableError("24:00 belongs to the next day. Write 00:00 on that day, or 23:59.")
    if len(minutes) > MOST_SET_TIMES:
        raise TimetableError(
            f"A rule has at most {MOST_SET_TIMES} set times, and this has {len(minutes)}. "
            "Use an interval, as in 'every 15 minutes from 09:00 to 17:00'."
        )
    return minutes


def _within(part_of_day: str, time: TimeOfDay) -> int:
    """In "every evening at 6", the time is 18:00."""
    hours = next(hours for part, hours in _HOURS_OF.items() if part in part_of_day)
    for minute in (time.minute, time.minute + 720) if time.could_be_pm else (time.minute,):
        if minute // 60 in hours:
            return minute
    raise TimetableError(
        f"{say_time(time.minute)} does not fit {part_of_day!r}. Write the time alone, as "
        f"{say_time(time.minute)} or {say_time((time.minute + 720) % DAY_MINUTES)}."
    )


def _read_interval(by_name: Phrases) -> range:
    (words,) = by_name["interval"]
    for name in ("times", "part_of_day"):
        if name in by_name:
            raise TimetableError(
                f"{quoted(words)} cannot go with {quoted(by_name[name][0])}. Give it a window, as in "
                "'every hour from 09:15 to 17:15', or write 'every hour at :15'."
            )
    step = _read_step(words)
    first, last = _read_window(by_name)
    for past in by_name.get("past_the_hour", ()):
        minute = int(re.sub(r"\D", "", past) or 0)
        if minute > 59 or step % 60 or first % 60 not in (0, minute) or first - first % 60 + minute > last:
            raise TimetableError(
                f"{quoted(past)} does not fit. Say when to begin, as in 'every 30 minutes from 00:15'."
            )
        first += minute - first % 60
    return range(first, last + 1, step)


def _read_step(words: str) -> int:
    if length := re.search(r"\d.*", words):
        try:
            seconds = parse_duration(re.sub(r",? and", "", length[0]))
        except Invalid as error:
            raise TimetableError(str(error)) from None
    else:
        seconds = next(seconds for word, seconds in _NAMED_INTERVALS.items() if word in words)
    if seconds % MINUTE or not SHORTEST_INTERVAL <= seconds <= DAY:
        spelled = (
            f"{seconds // HOUR}h" if seconds > DAY and not seconds % HOUR else write_duration(seconds or 1)
        )
        raise TimetableError(
            "A rule's interval is whole minutes, from 5 minutes to 24 hours. "
            f"For any other, write '@every {spelled}'."
        )
    return seconds // MINUTE


def _read_window(by_name: Phrases) -> tuple[int, int]:
    ends = by_name.get("opens", ()) + by_name.get("closes", ())
    if ends and "window" in by_name:
        raise _clash(by_name["window"][0], ends[0])
    (opens,), (closes,) = by_name.get("opens", ("00:00",)), by_name.get("closes", ("23:59",))
    window = by_name["window"][0] if "window" in by_name else f"{opens} {closes}"
    first, last = (time.minute for time in read_times(window))
    last = min(last or DAY_MINUTES, DAY_MINUTES - 1)
    if first > last:
        raise TimetableError(
            "A window cannot cross midnight, because it would belong to two days. Give a list of two rules: "
            f"one from {say_time(first % DAY_MINUTES)} to 23:59, and one from 00:00 to {say_time(last)}."
        )
    return first, last


def _read_days(by_name: Phrases, text: str) -> Days:
    weekdays = _read_weekdays(by_name.get("weekdays", ()))
    if "date" in by_name:
        return _read_one_day(by_name, weekdays)
    if "once" in by_name:
        raise TimetableError("A rule that runs once needs a full date, as in 'once on 2028-04-03 at 09:00'.")
    if "exceptions" in by_name:
        weekdays = (weekdays or frozenset(range(7))) - _read_weekdays(by_name["exceptions"])
        if not weekdays:
            raise TimetableError(f"{quoted(by_name['exceptions'][0])} leaves no day to run on. Remove it.")
    days = _choose(weekdays, by_name.get("day_of_month", ()), by_name.get("months", ()))
    if weekdays and ("day_of_month" in by_name or days.dates):
        raise TimetableError(
            f"{quoted(text)} mixes days of the week with days of the month. Give a list of two schedules, "
            "or name each in full, as in 'on the first Monday and first Friday of every month at 09:00'."
        )
    _check_period(by_name, days, text)
    return days


def _check_period(by_name: Phrases, days: Days, text: str) -> None:
    """A rule must repeat, and as often as its words claim."""
    period = " ".join(by_name.get("period", ()))
    in_month = bool(days.dates) or "day_of_month" in by_name
    if "week" in period and "weekdays" not in by_name:
        need = "a day of the week, as in 'every week on Monday at 09:00'"
    elif "month" in period and not in_month:
        need = "a day of the month, as in 'on the 1st of every month at 09:00'"
    elif ("year" in period or "annual" in period) and not (in_month and days.months):
        need = "a day and a month, as in 'every year on 1 March at 09:00'"
    elif days.months and in_month and not (period or "every" in text or "each" in text):
        need = "a year to run once, as in '1 March 2028 at 09:00', or 'every year' to repeat"
    elif by_name.keys() == {"times"}:
        need = f"its days, as in {quoted('every day ' + text)}, or a date to run once"
    else:
        return
    raise TimetableError(f"{quoted(text)} needs {need}.")


def _read_one_day(by_name: Phrases, weekdays: frozenset[int]) -> Days:
    written = by_name["date"][0].removesuffix("t")
    for name in ("period", "day_of_month", "months", "exceptions"):
        if name in by_name:
            raise _clash(written, by_name[name][0])
    day = read_date(written)
    if weekdays and weekdays != {day.weekday()}:
        raise TimetableError(f"{day} is a {WEEKDAYS[day.weekday()]}. Correct the date, or drop the weekday.")
    return one_day(day)


@lru_cache(maxsize=256)
def _read_weekdays(phrases: tuple[str, ...]) -> frozenset[int]:
    chosen: set[int] = set()
    for group, first, last in re.findall(
        rf"({DAY_GROUP})|({WEEKDAY})(?:{TO}({WEEKDAY}))?", ",".join(phrases)
    ):
        if group:
            chosen.update((5, 6) if "end" in group else range(5))
        else:
            chosen.update(_round_from(_WEEKDAY_NUMBERS[first[:3]], _WEEKDAY_NUMBERS[(last or first)[:3]], 7))
    return frozenset(chosen)


def _round_from(first: int, last: int, size: int) -> list[int]:
    """A range that may wrap, as Friday to Monday does."""
    return [(first + step) % size for step in range((last - first) % size + 1)]


@lru_cache(maxsize=512)
def _choose(weekly: frozenset[int], day_phrases: tuple[str, ...], month_phrases: tuple[str, ...]) -> Days:
    months: list[int] = []
    dates: list[int] = []
    nth_weekdays: list[tuple[int, int]] = []
    for words in month_phrases:
        named = [month_number(name) - 1 for name in re.findall(MONTH, words)]
        months += [month + 1 for month in _round_from(named[0], named[-1], 12)]
        dates += _read_dates(words)
    for words in day_phrases:
        if weekday := re.search(WEEKDAY, words):
            nth_weekdays += [(_WEEKDAY_NUMBERS[weekday[0][:3]], week) for week in _read_weeks(words)]
        else:
            dates += _read_dates(words)
    if dates and nth_weekdays:
        raise _clash((month_phrases + day_phrases)[0], day_phrases[-1])
    weekdays = nth_weekdays + [(weekday, EVERY_WEEK) for weekday in weekly]
    days = choose_days(months=months, dates=dates, weekdays=weekdays)
    if not days.ever_come():
        raise TimetableError("That month has no such date, so it would never run. Write 'the last day'.")
    return days


def _read_numbers(words: str) -> list[int]:
    found = re.findall(rf"\d+|{'|'.join(_WEEK_NUMBERS)}", words)
    return [_WEEK_NUMBERS.get(word) or int(word) for word in found]


def _read_weeks(words: str) -> Sequence[int]:
    weeks = _read_numbers(words)
    if not set(weeks) <= WEEKS.keys():
        raise TimetableError(f"No month has a {quoted(words)}. Write first to fifth, or last.")
    return weeks


def _read_dates(words: str) -> list[int]:
    dates = _read_numbers(words)
    if group := re.search(DAY_GROUP, words):
        if dates[-1] != LAST or "end" in group[0]:
            raise TimetableError(
                f"A rule cannot count to the {quoted(words)}. It can name a date, a day such as "
                "'the first Monday', 'the last day' or 'the last weekday'."
            )
        dates[-1] = LAST_WEEKDAY
    if any(number == 0 or number > 31 for number in dates):
        raise TimetableError(f"No month has the day {quoted(words)}. Write 1st to 31st, or 'the last day'.")
    return dates
