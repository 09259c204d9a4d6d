"""All that a program starts ends with it, in whatever group, unless it leaves the session."""

import asyncio
import os
import shlex
import sys
import time

import pytest

from rota.system.process.ending import end_survivors, tethered

pytestmark = pytest.mark.anyio

# What GNU `timeout` does, which macOS lacks.
_LEAVES = "import os, time; os.setpgid(0, 0); print(os.getpid(), flush=True); time.sleep(100)"
IN_A_GROUP_OF_ITS_OWN = f"cd . && {shlex.quote(sys.executable)} -c '{_LEAVES}'; echo done"


async def test_stopping_ends_a_process_in_a_group_of_its_own(start, alive):
    child, heard = start(IN_A_GROUP_OF_ITS_OWN)
    inner = await heard.first_number()
    child.stop()
    assert (await child.wait(), child.was_stopped, alive(inner)) == (143, True, False)
    assert b"done" not in heard


async def test_one_that_ignores_the_request_is_killed(start, clock, alive):
    child, heard = start(f"trap '' TERM; {IN_A_GROUP_OF_ITS_OWN}")
    inner = await heard.first_number()
    child.stop()
    clock.advance(10)
    await child.wait()
    assert not alive(inner)


async def test_one_in_the_background_keeps_the_run_going(start, clock, alive):
    child, heard = start(f"({IN_A_GROUP_OF_ITS_OWN}) & exit 0")
    inner = await heard.first_number()
    await child.exited()
    waiting = asyncio.ensure_future(child.wait())
    await clock.until_alarm_in(0.01)
    assert not waiting.done()
    child.stop()
    assert (await waiting, alive(inner)) == (0, False)


async def test_the_next_daemon_ends_one_that_has_dropped_its_mark(start, clock, alive):
    child, heard = start(IN_A_GROUP_OF_ITS_OWN)
    inner = await heard.first_number()
    await end_survivors(clock, sessions={child.pid: time.time()}, marks=())
    assert not alive(inner)


@pytest.mark.skipif(sys.platform != "linux", reason="A shell can list a session only through /proc.")
async def test_a_tether_ends_one_when_its_holder_dies(start, alive):
    theirs, ours = os.pipe()
    child, heard = start(tethered(["sh", "-c", IN_A_GROUP_OF_ITS_OWN]), stdin=theirs)
    os.close(theirs)
    inner = await heard.first_number()
    os.close(ours)
    await child.wait()
    assert not alive(inner)


@pytest.mark.parametrize("tty", [False, True])
async def test_a_process_that_left_the_session_lives_through_its_later_output(start, tmp_path, tty):
    for name in ("left", "go", "said"):
        os.mkfifo(tmp_path / name)
    script = (
        "import os, signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.setsid(); "
        "said = open('said', 'w'); open('left', 'w').close(); open('go').read(); "
        "print('x' * 500_000, flush=True); said.write('alive'); said.close()"
    )
    said = asyncio.ensure_future(asyncio.to_thread((tmp_path / "said").read_text))
    child, _ = start(f'{shlex.quote(sys.executable)} -c "{script}" & cat left', tty=tty)
    assert await child.wait() == 0
    await asyncio.to_thread((tmp_path / "go").write_text, "")
    assert await said == "alive"


async def test_a_program_that_has_ended_unheard_does_not_count_as_stopped(start):
    child, _ = start("exit 3")
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # The loop stands still meanwhile.
    child.stop()
    assert (await child.wait(), child.was_stopped) == (3, False)
