import asyncio
import os
import subprocess
import sys
import uuid

import pytest

from rota.core.clock import Clock
from rota.system.process.ending import MARK_VARIABLE, end_survivors

pytestmark = pytest.mark.anyio

now = Clock().now


@pytest.fixture
def mark():
    return uuid.uuid4().hex


async def test_a_recorded_group_is_ended_with_all_its_members(start, clock, alive):
    child, heard = start("sleep 100 & echo $!; wait")
    started, helper = now(), await heard.first_number()
    await end_survivors(clock, sessions={child.pid: started}, marks=())
    assert not alive(helper)
    assert await child.wait() == 143


async def test_a_group_is_ended_though_its_leader_has_gone(start, clock, alive):
    child, heard = start("sleep 100 & echo $!")
    started, helper = now(), await heard.first_number()
    await child.exited()
    await end_survivors(clock, sessions={child.pid: started}, marks=())
    assert not alive(helper)


@pytest.mark.parametrize("line", ["echo $$; exec sleep 100", "sleep 100 & echo $!"])
async def test_a_stranger_with_a_recycled_id_is_left_alone(start, clock, alive, mark, line):
    child, heard = start(line, env={MARK_VARIABLE: mark + "0"})
    stranger = await heard.first_number()
    await end_survivors(clock, sessions={child.pid: now() - 60}, marks=[mark])
    assert alive(stranger)


async def test_a_run_that_was_never_recorded_is_found_by_its_mark(start, clock, alive, mark):
    child, heard = start("env -i /bin/sh -c 'echo $$; exec sleep 100' & wait", env={MARK_VARIABLE: mark})
    unmarked_helper = await heard.first_number()
    await end_survivors(clock, sessions={}, marks=[mark])
    assert not alive(child.pid)
    assert not alive(unmarked_helper)


async def test_a_survivor_that_ignores_sigterm_is_killed_after_the_grace(start, clock, alive, mark):
    child, heard = start("trap '' TERM; echo ready; sleep 100", env={MARK_VARIABLE: mark})
    await heard.until(b"ready")
    ending = asyncio.create_task(end_survivors(clock, sessions={}, marks=[mark]))
    await clock.until_alarm_in(10)
    assert alive(child.pid)
    clock.advance(10)
    await ending
    assert await child.wait() == 137


async def test_a_survivor_gets_to_finish_cleaning_up(start, clock):
    child, heard = start("trap 'sh -c \"echo tidied\"; exit' TERM; sh -c 'echo ready; exec sleep 100' & wait")
    await heard.until(b"ready")
    await end_survivors(clock, sessions={child.pid: now()}, marks=())
    await child.wait()
    assert heard.endswith(b"tidied\n")


def in_a_new_daemon(marks, env):
    script = f"""
import asyncio, sys
from rota.core.clock import Clock
from rota.system.process.ending import end_survivors
asyncio.run(end_survivors(Clock(), sessions={{}}, marks={marks}))
print("psutil" in sys.modules, end="")
"""
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env={**os.environ, **env}, start_new_session=True)


def test_a_daemon_that_a_run_started_does_not_end_itself(mark):
    assert in_a_new_daemon([mark], {MARK_VARIABLE: mark}) == b"True"


def test_a_clean_start_does_not_load_psutil():
    assert in_a_new_daemon([], {}) == b"False"
