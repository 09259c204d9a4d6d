"""Dates and times of day as people type them. All text here is already lower case."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from rota.schedule.days import DAY_MINUTES, MONTHS, YEARS
from rota.schedule.errors import Key, TimetableError, quoted
from rota.schedule.rule import say_time

MONTH = "(?:" + "|".join(f"{name}|{name[:3]}" for name in MONTHS).lower() + r"|sept)\b"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?(?:/\d\d)?"
    rf"|(?:the )?{_DAY} (?:of )?{MONTH},? \d{{4}}|{MONTH} {_DAY},? \d{{4}})(?!\d)"
)
COULD_HOLD_DATE = r"\d{4}|\d/\d"
TIME = (
    r"(?:(?:12 ?)?(?:noon|midday|midnight)"
    r"|\d\d?(?:[:.h]\d\d(?::00)?|h)?(?: o'?clock)?(?: ?[ap]m)?)(?![\w:/]|\.\d)"
)
ISO_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z| ?[+-]\d\d(?::?\d\d)?)?(?! ?[ap]m)"
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}


class TimeOfDay(NamedTuple):
    minute: int
    text: str

    @property
    def could_be_pm(self) -> bool:
        """As `5` and `5:30` could, and `05:30` and `5am` could not."""
        return 60 <= self.minute < 720 and self.text[0] != "0" and not self.text.endswith("m")


def month_number(name: str) -> int:
    return _MONTH_NUMBERS[name[:3]]


def read_time(text: str) -> TimeOfDay:
    """Read a match of `TIME`. 24:00 comes back as it is, for a window to end on."""
    if text.endswith(("noon", "midday", "midnight")):
        return TimeOfDay(0 if text.endswith("midnight") else 720, text)
    hour, minute, *_ = *map(int, re.findall(r"\d+", text)), 0
    twelve_hour = text.endswith("m")
    if minute > 59 or hour * 60 + minute > DAY_MINUTES or (twelve_hour and not 1 <= hour <= 12):
        raise TimetableError(f"There is no time {text!r}. Write one from 00:00 to 23:59, or like 5:30pm.")
    if twelve_hour:
        hour = hour % 12 + 12 * text.endswith("pm")
    return TimeOfDay(hour * 60 + minute, text)


def read_times(text: str) -> list[TimeOfDay]:
    """Read a list or a range, refusing a time whose neighbours suggest that it may mean the afternoon."""
    times = [read_time(found) for found in re.findall(TIME, text)]
    uses_am_or_pm = any(time.text.endswith("m") for time in times)
    for index, time in enumerate(times):
        if time.could_be_pm and (uses_am_or_pm or time.text.isdigit()):
            as_pm = time.minute + 720
            out_of_order = index > 0 and time.minute < times[index - 1].minute < as_pm
            shares_pm = any(later.text.endswith("pm") and as_pm < later.minute for later in times[index:])
            if out_of_order or shares_pm:
                raise TimetableError(
                    f"In {quoted(text)}, {time.text} could be morning or afternoon. "
                    f"Write {say_time(time.minute)} or {say_time(as_pm)}."
                )
    return times


def read_date(text: str) -> date:
    """Read a match of `DATE`."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if name := re.search(MONTH, text):
        numbers = [numbers[1], month_number(name[0]), numbers[0]]
    elif not text[:4].isdigit():
        raise TimetableError(
            f"In {text!r} the day and month could be either way round. "
            "Write year-month-day, as in 2028-04-03, or name the month, as in 3 April 2028."
        )
    if numbers[0] not in YEARS:
        raise TimetableError(f"The year in {text!r} must be from {YEARS[0]} to {YEARS[-1]}.")
    try:
        return date(*numbers)
    except ValueError:
        raise TimetableError(f"There is no date {text!r}. Write year-month-day, as in 2028-04-03.") from None


def read_moment(text: str, key: Key) -> datetime:
    """A date, perhaps with a time, perhaps with an offset."""
    found = re.fullmatch(rf"({DATE})(?:(?:t|,? at |,? )(?:({ISO_TIME})|({TIME})))?", text)
    try:
        if found:
            day = read_date(found[1])
            moment = datetime.fromisoformat(f"{day}T{found[2] or '00:00'}".upper().replace(" ", ""))
            minutes = read_time(found[3]).minute if found[3] else 0
            return moment.replace(microsecond=0) + timedelta(minutes=minutes)
    except TimetableError as error:
        raise TimetableError(str(error), key) from None
    except ValueError:
        raise TimetableError(
            f"There is no time {quoted(text)}. Write one from 00:00 to 23:59.", key
        ) from None
    example = "2027-03-01" if key == "until" else "2027-03-01 or 2027-03-01 09:00"
    raise TimetableError(f"{quoted(text)} is not a date. Write it like {example}.", key)
