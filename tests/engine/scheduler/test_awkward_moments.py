"""Two things at once. The clock starts on Monday 1 March 2027 at 00:00 UTC."""

import pytest

from tests.engine.scheduler.test_time_and_restarts import HOUR, job

pytestmark = pytest.mark.anyio


async def test_a_pause_just_after_waking_leaves_the_night_on_record(world):
    await world.start(job("0 * * * *", "catch_up = '2h'"))
    world.clock.jump(8.5 * HOUR)
    await world.post("/workflows/job/pause")
    world.tick()
    assert await world.history() == [("missed", 6), ("cancelled", 2)]


@pytest.mark.parametrize("edited", [job("0 12 * * *"), '[workflow.job]\ncommand = "true"'])
async def test_an_edit_just_after_waking_leaves_the_night_on_record(world, edited):
    await world.start(job("0 * * * *"))
    world.clock.jump(8.5 * HOUR)
    await world.edit(edited)
    assert await world.history() == [("missed", 8)]


async def test_a_workflow_made_under_a_clock_that_was_hours_ahead_is_not_silent_for_them(world):
    world.clock.jump(8.5 * HOUR)
    await world.start(job("0 * * * *"))
    world.sleep_until("2027-03-01T00:30Z")
    world.sleep_until("2027-03-01T01:00Z")
    await world.settle()
    assert await world.history() == [("success", 1)]


@pytest.mark.parametrize(
    ("journey", "following"),
    [
        (["America/New_York", "America/Los_Angeles"], "2027-03-01T12:00:00-08:00"),
        (["Asia/Tokyo", "UTC"], "2027-03-01T12:00:00+00:00"),
        (["America/New_York", "UTC"], "2027-03-01T12:00:00+00:00"),
    ],
)
async def test_a_second_change_of_zone_neither_repeats_nor_loses_a_time(
    world, monkeypatch, journey, following
):
    await world.start(job("0 9,12 * * *"))
    world.sleep_until("2027-03-01T09:00Z")
    for zone in journey:
        monkeypatch.setenv("TZ", zone)
        world.tick()
    assert (await world.job("job"))["next"] == following
