"""The examples in docs/timetables.md are true."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.schedule.helpers import read, refusal, upcoming

PAGE = (Path(__file__).parents[2] / "docs/timetables.md").read_text()


def rows(heading):
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    assert tables
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in "".join(tables).splitlines()]


@pytest.mark.parametrize(("schedule", "sentence"), rows("You write"))
def test_a_schedule_is_said_as_shown(schedule, sentence):
    assert read(schedule).sentence == sentence


@pytest.mark.parametrize(("refused", "instead"), rows("Refused"))
def test_a_refused_schedule_has_a_replacement_that_runs(refused, instead):
    assert refusal(refused).key == "schedule"
    assert read(instead).next_after(0)


@pytest.mark.parametrize(("schedule", "day", "times"), [row[:3] for row in rows("Schedule")])
def test_the_clock_changes_go_as_shown(schedule, day, times):
    found = upcoming(read(schedule, "America/New_York"), f"{day}T04:00Z", 5)
    assert ", ".join(time[11:16] for time in found if time.startswith(day)).startswith(times)


def test_the_workflow_first_runs_the_morning_after_it_starts():
    keys = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["workflow"]["standup"]
    del keys["command"]
    assert upcoming(read(**keys), "2027-01-01T00:00Z", 1) == ["2027-03-02T09:00:00+00:00"]
