import os
import shutil
from contextlib import suppress

import psutil
import pytest

from rota.core.outcomes import SHUTDOWN
from rota.execution.backend import WorkId

STUBBORN = """exec python3 -c 'import os, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), flush=True)
signal.pause()'"""


def job(command, more=""):
    return f'[workflow.job]\nschedule = "@every 10s"\ncommand = """{command}"""\n{more}'


def by_hand(command, more=""):
    return job(command, more).replace('schedule = "@every 10s"', "")


async def test_times_during_a_run_share_one_skip_record(world):
    gate = world.gate()
    await world.start(job(gate.wait))
    world.clock.advance(40)
    assert await world.history() == [("running", 1), ("skipped", 3)]
    assert (await world.job("job"))["state"] == "running"
    gate.open()
    await world.settle()
    assert await world.history() == [("success", 1), ("skipped", 3)]


async def test_queue_holds_one_time_and_starts_it_afterwards(world):
    gate = world.gate()
    await world.start(job(gate.wait, 'on_overlap = "queue"'))
    world.clock.advance(40)
    assert await world.history() == [("running", 1), ("queued", 1), ("skipped", 2)]
    gate.open()
    await world.until_outcome(2, "running")
    gate.open()
    await world.settle()
    assert await world.outcomes() == ["success", "success", "skipped"]


async def test_stop_cancels_the_run_and_the_held_one(world):
    await world.start(job(world.gate().wait, 'on_overlap = "queue"'))
    world.clock.advance(20)
    assert "run 1 of job and run 2 of job" in (await world.post("/workflows/job/stop"))["words"]
    await world.settle()
    assert await world.outcomes() == ["cancelled", "cancelled"]


async def test_a_time_during_a_stop_cannot_bring_the_run_back(world):
    await world.start(job(STUBBORN, 'on_overlap = "replace"'))
    world.clock.advance(15)
    await world.until_printed(1, "\n")
    await world.post("/workflows/job/stop")
    world.clock.advance(10)
    await world.settle()
    assert await world.outcomes() == ["cancelled", "skipped"]


async def test_a_replacement_starts_only_when_the_old_run_has_gone(world):
    await world.start(by_hand(f"test $ROTA_RUN = 2 || {STUBBORN}", 'on_overlap = "replace"'))
    await world.trigger("job")
    await world.until_printed(1, "\n")
    assert (await world.trigger("job"))["outcome"] == "queued"
    world.clock.advance(10)
    await world.settle()
    assert await world.outcomes() == ["replaced", "success"]


async def test_a_run_that_ignores_sigterm_past_its_timeout_is_killed_before_any_retry(world):
    await world.start(by_hand(STUBBORN, 'timeout = "30s"\nretries = 1'))
    await world.trigger("job")
    pid = int(await world.until_printed(1, "\n"))
    world.clock.advance(39)
    assert await world.outcomes() == ["running"]
    world.clock.advance(1)
    await world.settle()
    assert await world.outcomes() == ["timed_out", "queued"]
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_the_computers_sleep_does_not_count_against_the_timeout(world):
    gate = world.gate()
    await world.start(by_hand(f"echo ready; {gate.wait}", 'timeout = "5m"'))
    await world.trigger("job")
    await world.until_printed(1, "ready")
    world.sleep_until("2027-03-01T01:00Z")
    gate.open()
    assert (await world.ended(1))["outcome"] == "success"


async def test_stopping_the_daemon_interrupts_what_is_going_and_keeps_what_is_queued(world):
    await world.start(by_hand(f"test $ROTA_RUN = 2 || {world.gate().wait}", 'on_overlap = "queue"'))
    await world.trigger("job")
    await world.trigger("job")
    assert "This ends run 1 of job." in (await world.post("/shutdown"))["words"]
    await world.restart()
    await world.settle()
    assert await world.outcomes() == ["interrupted", "success"]


@pytest.mark.skipif(not shutil.which("timeout"), reason="Install GNU coreutils.")
@pytest.mark.parametrize("how", ["timeout", "stop", "down"])
async def test_a_command_under_gnu_timeout_ends_with_its_run(world, how):
    line = "cd . && timeout 40 sh -c 'echo $$ started; exec sleep 100'; echo done"
    await world.start(f'[workflow.job]\ncommand = "{line}"\ntimeout = "1m"')
    await world.trigger("job")
    inner = psutil.Process(int((await world.until_printed(1, "started")).split()[0]))
    if how == "timeout":
        world.clock.advance(60)
    else:
        await (world.post("/workflows/job/stop") if how == "stop" else world.restart())
    await world.ended(1)
    with suppress(psutil.NoSuchProcess):
        assert inner.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("how", ["timeout", "down"])
async def test_an_exit_that_came_while_the_daemon_was_frozen_wins(world, how):
    gate = world.gate()
    await world.start(f'[workflow.job]\ncommand = "echo $$ on; {gate.wait}"\ntimeout = "3s"\nretries = 1')
    await world.trigger("job")
    pid = int((await world.until_printed(1, "on")).split()[0])
    gate.open()
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)  # The loop stands still meanwhile.
    if how == "timeout":
        world.clock.advance(5)
    else:
        world.engine.active.stop(WorkId("run", 1), SHUTDOWN)
    await world.ended(1)
    assert await world.outcomes() == ["success"]
