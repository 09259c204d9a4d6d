"""The clock starts on Monday 1 March 2027 at 00:00 UTC."""

import pytest

from tests.support.clock import at

HOUR, DAY = 3600, 86400


def job(schedule, more=""):
    return f'[workflow.job]\nschedule = {schedule!r}\ncommand = "true"\n{more}'


@pytest.fixture(params=["asleep", "down"])
def away_until(request, world):
    async def away(moment):
        if request.param == "asleep":
            world.sleep_until(moment)
        else:
            await world.restart(away=at(moment) - world.clock.now())
        await world.settle()

    return away


async def test_a_time_fires_at_its_instant_and_tells_the_command_which(world):
    await world.start(
        '[workflow.job]\nschedule = "@every 7s"\ncommand = "echo $ROTA_WORKFLOW $ROTA_RUN $ROTA_DUE"'
    )
    world.clock.advance(6.999)
    assert await world.runs() == []
    world.clock.advance(0.001)
    await world.settle()
    assert await world.get("/workflows/job/output") == "job 1 2027-03-01T00:00:07+00:00\n"
    assert (await world.job("job"))["next"] == "2027-03-01T00:00:14+00:00"


async def test_five_times_away_with_catch_up_are_one_late_run(world, away_until):
    await world.start(job("0 3 * * *", "catch_up = true"))
    await away_until("2027-03-05T08:00Z")
    (run,) = await world.runs()
    assert (run["outcome"], run["stands_for"], run["due"]) == ("success", 5, "2027-03-05T03:00:00+00:00")
    assert "5 hours late" in run["words"]


async def test_five_times_away_without_catch_up_are_one_miss(world, away_until):
    await world.start(job("0 3 * * *"))
    await away_until("2027-03-05T08:00Z")
    assert await world.history() == [("missed", 5)]


async def test_the_latest_time_still_runs_when_it_is_under_a_minute_old(world, away_until):
    await world.start(job("0 3 * * *", "catch_up = false"))
    await away_until("2027-03-05T03:00:59Z")
    assert await world.history() == [("missed", 4), ("success", 1)]


async def test_a_rule_in_words_catches_up_unless_told_not_to(world, away_until):
    await world.start(job("every day at 03:00"))
    await away_until("2027-03-02T12:00Z")
    assert await world.history() == [("success", 2)]


@pytest.mark.parametrize(("woken", "outcome"), [("09:00", "success"), ("10:00", "missed")])
async def test_catch_up_may_bound_the_lateness(world, away_until, woken, outcome):
    await world.start(job("0 3 * * *", 'catch_up = "6h"'))
    await away_until(f"2027-03-01T{woken}Z")
    assert await world.history() == [(outcome, 1)]


async def test_down_for_half_a_minute_across_a_time_it_runs_once(world):
    await world.start(job("0 3 * * *"))
    world.sleep_until("2027-03-01T02:59:45Z")
    await world.restart(away=30)
    await world.settle()
    await world.restart()
    world.tick()
    assert await world.history() == [("success", 1)]


async def test_a_clock_set_back_an_hour_repeats_nothing(world):
    await world.start(job("0 3 * * *"))
    world.sleep_until("2027-03-01T03:00Z")
    await world.settle()
    world.sleep_until("2027-03-01T02:00Z")
    assert (await world.job("job"))["next"] == "2027-03-02T03:00:00+00:00"
    world.sleep_until("2027-03-01T03:00Z")
    assert await world.history() == [("success", 1)]


@pytest.mark.parametrize("schedule", ["0 3 * * *", "@every 3h"])
async def test_a_clock_that_was_a_year_ahead_does_not_silence_the_workflow(world, schedule):
    await world.start(job(schedule))
    world.sleep_until("2028-03-01T01:00Z")
    world.sleep_until("2027-03-01T01:00Z")
    world.sleep_until("2027-03-01T03:00Z")
    await world.settle()
    _, correction, run = await world.runs()
    assert "clock" in correction["words"]
    assert run["outcome"] == "success"


async def test_reading_while_a_time_is_overdue_decides_nothing(world):
    await world.start(job("every day at 03:00"))
    world.clock.jump(7 * HOUR)
    assert (await world.job("job"))["next"] == "2027-03-02T03:00:00+00:00"
    assert "7 hours" in (await world.get("/status"))["troubles"][0]
    await world.get("/workflows/job/why")
    assert await world.runs() == []
    world.tick()
    await world.settle()
    assert await world.history() == [("success", 1)]
    assert (await world.get("/status"))["troubles"] == []


async def test_a_file_that_is_rewritten_and_briefly_empty_keeps_the_phase(world):
    await world.start(job("@every 6h"))
    for hour in range(1, 6):
        world.sleep_until(f"2027-03-01T0{hour}:00Z")
        await world.edit("")
        if hour == 3:
            await world.restart(away=10)
        await world.edit(job("@every 6h"))
    world.sleep_until("2027-03-01T06:00Z")
    await world.settle()
    assert [run["due"] for run in await world.runs()] == ["2027-03-01T06:00:00+00:00"]


async def test_a_new_timing_starts_after_now(world):
    await world.start(job("every day at 23:00"))
    world.sleep_until("2027-03-01T12:00Z")
    await world.edit(job("every day at 03:00"))
    world.tick()
    assert await world.runs() == []


async def test_a_new_spelling_keeps_its_place(world):
    await world.start(job("every day at 03:00"))
    await world.stop()
    world.write(job("Daily at 3am"))
    world.clock.jump(12 * HOUR)
    await world.start()
    await world.settle()
    assert await world.history() == [("success", 1)]


async def test_times_while_paused_were_never_due_but_run_now_works(world):
    await world.start(job("every day at 03:00"))
    await world.post("/workflows/job/pause")
    world.sleep_until("2027-03-02T12:00Z")
    await world.restart(away=DAY)
    assert [(await world.job("job"))[key] for key in ("state", "next")] == ["paused", None]
    assert (await world.run("job"))["outcome"] == "success"
    world.clock.jump(DAY)
    await world.post("/workflows/job/resume")
    world.tick()
    assert await world.history() == [("success", 0)]
    world.sleep_until("2027-03-05T03:00Z")
    await world.settle()
    assert await world.history() == [("success", 0), ("success", 1)]


@pytest.mark.parametrize("again", ["every day at 03:00", "every day at 23:00"])
async def test_a_workflow_that_was_out_of_its_file_for_days_has_the_gap_on_record(world, again):
    await world.start(job("every day at 03:00"))
    await world.edit("")
    world.sleep_until("2027-03-03T12:00Z")
    await world.restart()
    await world.edit(job(again))
    await world.restart()
    assert await world.history() == [("missed", 3)]
    assert "missing from the config files" in (await world.runs())[0]["words"]


async def test_a_workflow_that_was_paused_or_removed_on_purpose_has_no_gap(world):
    await world.start(job("every day at 03:00"))
    await world.call("DELETE", "/workflows/job")
    world.sleep_until("2027-03-03T12:00Z")
    await world.edit(job("every day at 03:00"))
    await world.post("/workflows/job/pause")
    await world.edit("")
    world.sleep_until("2027-03-06T12:00Z")
    await world.edit(job("every day at 03:00"))
    assert await world.runs() == []


@pytest.mark.parametrize("edited", [job("every day at 23:00"), '[workflow.job]\ncommand = "true"'])
async def test_an_edit_while_the_daemon_is_down_erases_no_miss(world, edited):
    await world.start(job("0 3 * * *"))
    world.write(edited)
    await world.restart(away=2 * DAY)
    await world.restart()
    assert await world.history() == [("missed", 2)]


async def test_flying_west_after_tonights_run_does_not_repeat_it(world, monkeypatch):
    monkeypatch.setenv("TZ", "Australia/Brisbane")
    await world.start(job("every day at 21:00"))
    world.sleep_until("2027-03-01T21:00+10:00")
    await world.settle()
    monkeypatch.setenv("TZ", "Africa/Johannesburg")
    world.sleep_until("2027-03-01T21:00+02:00")
    assert await world.history() == [("success", 1)]
    assert (await world.job("job"))["next"] == "2027-03-02T21:00:00+02:00"


async def test_two_schedules_that_name_one_instant_make_one_run(world):
    await world.start(job(["0 3 * * *", "every day at 03:00"]))
    world.sleep_until("2027-03-01T03:00Z")
    await world.settle()
    assert await world.history() == [("success", 1)]


async def test_a_one_off_that_fails_retries_as_told_and_is_then_completed(world):
    await world.start(
        '[workflow.job]\nschedule = "once on 2027-03-01 at 09:00"\ncommand = "false"\nretries = 1'
    )
    world.sleep_until("2027-03-01T09:00Z")
    await world.settle()
    assert (await world.job("job"))["state"] == "scheduled"
    world.clock.advance(5)
    await world.ended(2)
    world.sleep_until("2027-03-09T09:00Z")
    assert await world.outcomes() == ["failed", "failed"]
    assert (await world.job("job"))["state"] == "completed"


async def test_reboot_runs_once_for_each_start_of_the_computer(world):
    await world.start(job("@reboot"))
    await world.settle()
    await world.restart()
    assert [run["trigger"] for run in await world.runs()] == ["reboot"]
    world.boot = "second boot"
    await world.restart()
    await world.settle()
    assert await world.outcomes() == ["success", "success"]


async def test_a_reboot_workflow_added_later_waits_for_the_next_boot(world):
    await world.start("")
    await world.edit(job("@reboot"))
    await world.restart()
    assert await world.runs() == []


async def test_why_tells_what_happened_and_what_will(world):
    await world.start(job("0 3 * * *"))
    world.sleep_until("2027-03-03T03:00Z")
    await world.settle()
    why = await world.get("/workflows/job/why")
    assert why["past"] == [
        "From Mon 1 Mar 03:00 to yesterday 03:00: it was due 2 times. Run 1: Missed: the computer was asleep "
        "or Rota was not running (stands for 2 due times).",
        "Today 03:00: it was due. Run 2: Finished.",
    ]
    assert why["ahead"][0].startswith("It is next due tomorrow 03:00")
