"""Worked examples, with their offsets visible."""

import json
from pathlib import Path

import pytest

from tests.schedule.helpers import at, read, refusal, upcoming

CASES = json.loads(Path(__file__).with_name("calendar.json").read_text())


@pytest.mark.parametrize("case", CASES["next"], ids=lambda case: f"{case['schedule']} in {case['timezone']}")
def test_a_schedule_names_these_times_forwards_backwards_and_by_count(case):
    timetable = read(case["schedule"], case["timezone"])
    times = [at(time) for time in case["times"]]

    assert upcoming(timetable, case["after"], case["count"]) == case["times"]
    assert [timetable.last_until(time) for time in times] == times
    assert [timetable.last_until(time - 0.5) for time in times[1:]] == times[:-1]
    assert timetable.count_between(at(case["after"]), times[-1]) == len(times)


@pytest.mark.parametrize("case", CASES["refused"], ids=lambda case: case["schedule"])
def test_a_wrong_schedule_is_refused_with_the_reason(case):
    error = refusal(case["schedule"])
    assert case["says"] in str(error)
    assert error.key == "schedule"
