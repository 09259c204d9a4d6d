import pytest


async def test_retries_back_off_and_a_streak_is_told_once_and_so_is_its_end(world):
    cured = world.folder / "cured"
    await world.start(f'[workflow.job]\ncommand = "test -e {cured}"\nretries = 2')
    await world.run("job")
    for run, wait in ((2, 5), (3, 15)):
        assert world.notices() == []
        await world.clock.until_alarm_in(wait)
        world.clock.advance(wait)
        await world.ended(run)
    assert [run["trigger"] for run in await world.runs()] == ["manual", "retry", "retry"]
    assert (await world.job("job"))["consecutive_failures"] == 3
    await world.run("job")
    cured.touch()
    await world.run("job")
    assert (await world.outcomes())[3:] == ["failed", "replaced", "success"]
    assert world.notices() == ["failing", "recovered"]
    assert (await world.job("job"))["consecutive_failures"] == 0


async def test_pause_after_pauses_and_says_why(world):
    await world.start('[workflow.job]\nschedule = "@every 10s"\ncommand = "exit 3"\npause_after = 2')
    for _ in range(4):
        world.clock.advance(10)
        await world.settle()
    assert [run["words"] for run in await world.runs()] == ["Failed with exit code 3"] * 2
    assert (await world.job("job"))["state"] == "paused"
    assert world.notices() == ["failing", "paused"]
    assert any(
        "paused today 00:00 by Rota" in line for line in (await world.get("/workflows/job/why"))["ahead"]
    )


async def test_pausing_cancels_a_retry_that_is_waiting(world):
    await world.start('[workflow.job]\ncommand = "false"\nretries = 3')
    await world.run("job")
    assert "Cancelled what was waiting: retry 2." in (await world.post("/workflows/job/pause"))["words"]
    assert await world.outcomes() == ["failed", "cancelled"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('command = ["no-such-program"]', "no program 'no-such-program'"),
        ('command = "true"\nworkdir = "/no/such/folder"', "no folder /no/such/folder"),
        ('command = "true"\nenv_file = "/no/such.env"', "/no/such.env"),
        ('prompt = "Hello"', "No model is connected"),
    ],
)
async def test_a_run_that_cannot_start_fails_with_the_cause(world, keys, cause):
    await world.start(f"[workflow.job]\n{keys}")
    run = await world.run("job")
    assert run["outcome"] == "failed"
    assert cause in run["words"]
    assert cause in await world.get("/workflows/job/output")


async def test_on_a_full_disk_nothing_starts_and_all_is_accounted_for_once_there_is_room(world):
    gate, marker = world.gate(), world.folder / "ran"
    await world.start(f"""
        [workflow.job]
        schedule = "every day at 03:00"
        command = "touch {marker}"
        [workflow.going]
        command = "{gate.wait}"
    """)
    await world.trigger("going")
    world.engine.store.db.execute("PRAGMA query_only = ON")
    gate.open()
    world.sleep_until("2027-03-01T03:00Z")
    assert "Nothing starts until it can be recorded" in (await world.get("/status"))["troubles"][0]
    assert await world.runs("job") == []
    assert not marker.exists()
    world.engine.store.db.execute("PRAGMA query_only = OFF")
    world.tick()
    await world.settle()
    assert await world.history() == [("success", 0), ("success", 1)]
    assert (await world.get("/status"))["troubles"] == []
