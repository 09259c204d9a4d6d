import asyncio
import errno
import os
import shlex
import signal
import subprocess
import sys
import threading
import tracemalloc

import pytest

from rota.core.errors import Invalid

pytestmark = pytest.mark.anyio

PYTHON = shlex.quote(sys.executable)


def descriptors():
    return len(os.listdir("/dev/fd"))


async def test_output_and_errors_arrive_in_order_with_the_exit_code(start):
    child, heard = start("echo one; echo two >&2; echo three; exit 3")
    assert await child.wait() == 3
    assert heard == b"one\ntwo\nthree\n"


@pytest.mark.parametrize("tty", [False, True])
async def test_errors_can_be_heard_apart(start, tty):
    errors = bytearray()
    child, heard = start("printf out; printf err >&2", on_errors=errors.extend, tty=tty)
    await child.wait()
    assert (heard, errors) == (b"out", b"err")


async def test_a_command_gets_its_folder_and_only_its_environment(start, tmp_path):
    before = os.getcwd()
    (tmp_path / "tool").symlink_to("/usr/bin/env")
    child, heard = start(["./tool"], env={"PATH": "/nowhere", "NAME": "Zoë"})
    await child.wait()
    assert heard.decode().splitlines() == ["PATH=/nowhere", "NAME=Zoë"]
    assert os.getcwd() == before


async def test_commands_still_start_after_the_daemons_own_folder_is_deleted(start, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert await start("exit 4")[0].wait() == 4


async def test_a_prompt_for_input_cannot_hang_a_command(start):
    assert await start("read answer")[0].wait() == 1


@pytest.mark.parametrize("tty", [False, True])
async def test_input_comes_from_a_descriptor_that_stays_the_callers(start, tty):
    theirs, ours = os.pipe()
    child, heard = start(["cat"], stdin=theirs, tty=tty)
    os.close(theirs)
    os.write(ours, b"hello")
    os.close(ours)
    assert (await child.wait(), heard) == (0, b"hello")


async def test_a_descriptor_that_the_daemon_inherited_is_not_passed_on(start):
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    start(["sleep", "100"])
    os.close(writing)
    os.set_blocking(reading, False)
    assert os.read(reading, 1) == b""
    os.close(reading)


async def test_a_pipeline_ends_quietly_as_it_does_in_a_shell(start):
    child, heard = start("yes | head -n 1")
    assert (await child.wait(), heard) == (0, b"y\n")


async def test_exit_codes_are_kept_when_the_daemon_was_started_ignoring_its_children(start):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    assert await start("exit 5")[0].wait() == 5


async def test_a_signal_that_the_daemon_was_started_ignoring_still_ends_a_command(start):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert await start("kill -HUP $$")[0].wait() == 128 + signal.SIGHUP
    finally:
        signal.signal(signal.SIGHUP, before)


async def test_a_terminal_is_the_commands_own(start):
    child, heard = start("stty size; exec <&- >&- 2>&-; echo again >/dev/tty", tty=True)
    assert (await child.wait(), heard) == (0, b"24 80\r\nagain\r\n")


async def test_nothing_printed_on_a_terminal_is_lost_at_the_end(start):
    child, heard = start(["seq", "20000"], tty=True)
    await child.wait()
    assert heard.split() == [b"%d" % number for number in range(1, 20001)]


@pytest.mark.parametrize("tty", [False, True])
@pytest.mark.parametrize(
    ("argv", "cwd", "cause"),
    [
        (["no-such-program"], ".", "no program 'no-such-program' on the PATH"),
        (["./missing"], ".", "no program at .*missing"),
        (["./plain"], ".", "not executable.*chmod"),
        (["/usr"], ".", "a folder, not a program"),
        ([], ".", "empty"),
        (["echo", "a\0b"], ".", "null byte"),
        (["echo", "x" * 3_000_000], ".", "too long"),
        (["true"], "missing", "no folder .*missing"),
        (["true"], "plain", "Not a directory"),
    ],
)
async def test_a_command_that_cannot_start_says_why(start, tmp_path, argv, cwd, cause, tty):
    (tmp_path / "plain").touch()
    before = descriptors(), os.getcwd()
    with pytest.raises(Invalid, match=cause):
        start(argv, cwd=tmp_path / cwd, tty=tty)
    assert (descriptors(), os.getcwd()) == before


@pytest.mark.parametrize(
    ("script", "cause", "tty"),
    [
        (b"#!/bin/sh\r\ntrue\r\n", "Windows line endings", False),
        (b"#! /no/such/shell -e\ntrue\n", "interpreter is missing", True),
        (b"true\n", "#!/bin/sh", False),
    ],
)
async def test_a_script_with_a_bad_first_line_says_so(start, tmp_path, script, cause, tty):
    (tmp_path / "script").write_bytes(script)
    (tmp_path / "script").chmod(0o700)
    with pytest.raises(Invalid, match=cause):
        start(["./script"], tty=tty)


async def test_stopping_ends_the_whole_group(start, alive):
    child, heard = start("sleep 100 & echo $!; wait")
    helper = await heard.first_number()
    child.stop()
    assert await child.wait() == 128 + signal.SIGTERM
    assert not alive(helper)


async def test_a_suspended_command_still_gets_to_clean_up(start):
    child, heard = start("trap 'exit 7' TERM; kill -STOP $$")
    os.waitpid(child.pid, os.WUNTRACED)
    child.stop()
    assert (await child.wait(), heard) == (7, b"")


async def test_a_command_that_ignores_sigterm_is_killed_ten_awake_seconds_after_the_first_stop(start, clock):
    child, heard = start("trap '' TERM; echo ready; sleep 100")
    await heard.until(b"ready")
    child.stop()
    clock.jump(3600)
    clock.advance(9)
    child.stop()
    assert [alarm.when for alarm in clock.alarms] == [10]
    clock.advance(1)
    assert await child.wait() == 128 + signal.SIGKILL


@pytest.mark.parametrize("python_lacks_pidfd", [False, True])
async def test_no_timer_runs_while_a_command_does_or_after_it(start, clock, monkeypatch, python_lacks_pidfd):
    if python_lacks_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    child, heard = start("echo ready; exec sleep 100")
    await heard.until(b"ready")
    assert clock.alarms == []
    child.stop()
    await child.wait()
    child.stop()
    assert [alarm.cancelled for alarm in clock.alarms] == [True]


async def test_work_left_in_the_background_is_waited_for_and_heard(start, tmp_path):
    os.mkfifo(tmp_path / "gate")
    child, heard = start("cat gate & exit 2")
    waiting = asyncio.ensure_future(child.wait())
    assert await child.exited() == 2
    await asyncio.to_thread((tmp_path / "gate").write_text, "late")
    assert (await waiting, heard) == (2, b"late")


async def test_a_stubborn_leftover_is_killed_though_its_parent_has_gone(start, clock, alive):
    child, heard = start("trap '' TERM; sleep 100 >/dev/null 2>&1 & echo $!")
    leftover = await heard.first_number()
    await child.exited()
    child.stop()
    assert alive(leftover)
    clock.advance(10)
    assert await child.wait() == 0
    assert not alive(leftover)


async def test_a_daemon_that_leaves_the_group_does_not_hold_the_run(start, clock, tmp_path, alive, end_later):
    os.mkfifo(tmp_path / "gate")
    leave = "import os, time; open('gate').read(); os.setsid(); print(os.getpid()); time.sleep(100)"
    child, heard = start(f'{PYTHON} -uc "{leave}" &')
    await clock.until_alarm_in(0.01)
    (tmp_path / "gate").write_text("")
    end_later(daemon := await heard.first_number())
    clock.advance(1)
    assert await child.wait() == 0
    assert alive(daemon)


async def test_one_waiter_giving_up_does_not_disturb_the_others(start):
    child, heard = start("echo ready; exec sleep 100")
    impatient, *patient = [asyncio.ensure_future(child.wait()) for _ in range(3)]
    await heard.until(b"ready")
    impatient.cancel()
    child.stop()
    assert [*await asyncio.gather(*patient), await child.wait()] == [143] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the call.")
async def test_an_exit_is_noticed_on_a_system_without_pidfd(start, clock, monkeypatch):
    def refuse(pid):
        raise OSError(errno.ENOSYS, "pidfd_open")

    monkeypatch.setattr(os, "pidfd_open", refuse, raising=False)
    child, _ = start(["sleep", "100"])
    await clock.until_alarm_in(0.01)
    child.stop()
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    clock.advance(1)
    assert await child.wait() == 143


async def test_a_burst_leaves_no_descriptor_or_thread_behind(start):
    before = descriptors(), threading.active_count()
    started = [start(f"printf {number}; exit {number}", tty=number % 5 == 0) for number in range(50)]
    assert [(await child.wait(), int(heard)) for child, heard in started] == [(n, n) for n in range(50)]
    assert (descriptors(), threading.active_count()) == before


async def test_an_endless_flood_takes_no_memory_and_holds_up_no_other_command(start):
    sizes, plenty = [], asyncio.Event()

    def discard(chunk):
        sizes.append(len(chunk))
        if len(sizes) == 1000:
            plenty.set()

    tracemalloc.start()
    try:
        start(["cat", "/dev/zero"], on_output=discard)
        await plenty.wait()
        assert await start("exit 6")[0].wait() == 6
        assert tracemalloc.get_traced_memory()[1] < 1_000_000 < sum(sizes)
    finally:
        tracemalloc.stop()


def test_the_descriptor_limit_rises_as_far_as_is_allowed():
    script = """
from resource import *
from rota.system.process.spawning import raise_descriptor_limit
setrlimit(RLIMIT_NOFILE, (64, 900))
raise_descriptor_limit()
print(getrlimit(RLIMIT_NOFILE))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"(900, 900)\n"
