import asyncio
import random
import resource
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from rota.core.redaction import Redactor
from rota.core.signal import Signal
from rota.system.process.bounded_file import HEAD, TAIL
from rota.system.process.logs import RunLogs

pytestmark = pytest.mark.anyio


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def logs(folder):
    return RunLogs(folder)


async def read(logs, run):
    return b"".join([piece async for piece in logs.follow(run, live=lambda: False, wake=Signal().next)])


def record(logs, run, *chunks, secrets=()):
    log = logs.open(run, Redactor(secrets))
    for chunk in chunks:
        log.write(chunk)
    log.close()
    return log


def numbered(size):
    return b"".join(b"%063d\n" % number for number in range(size // 64 + 1))[:size]


def bounded(output):
    return (
        output[:HEAD]
        + f"\n[rota] Left out {len(output) - HEAD - TAIL:,} bytes here.\n".encode()
        + output[-TAIL:]
    )


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_a_silent_run_leaves_nothing_on_disk(logs, folder):
    assert record(logs, 1).last_words() == ""
    assert (await read(logs, 1), logs.size(1), logs.highest()) == (b"", 0, 0)
    assert not folder.exists()


async def test_a_log_is_a_private_plain_file_without_the_secrets(logs, folder):
    record(logs, 1234, b"pass hun", b"ter22 \xff hun", secrets=["hunter22"])
    file = folder / "1" / "1234.log"
    assert file.read_bytes() == await read(logs, 1234) == b"pass [redacted] \xff hun"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file.parent, file)] == [
        0o700,
        0o700,
        0o600,
    ]
    assert logs.size(1234) == file.stat().st_size


async def test_a_note_is_one_line_of_its_own_in_an_open_or_closed_log(logs):
    log = logs.open(1, Redactor(["hunter22"]))
    logs.note(1, "Started with hunter22.")
    log.write(b"50%")
    logs.note(1, "Timed\nout.\x1b")
    log.write(b"bye\n")
    log.close()
    logs.note(1, "Ended.")
    assert (
        await read(logs, 1)
        == b"[rota] Started with [redacted].\n50%\n[rota] Timed out.\\x1b\nbye\n[rota] Ended.\n"
    )
    assert log.last_words() == "50%bye"


async def test_a_command_adds_to_what_its_precheck_printed(logs):
    record(logs, 1, b"check\n").write(b"too late")
    record(logs, 1, b"command\n")
    assert await read(logs, 1) == b"check\ncommand\n"


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (b"one\ntwo\n\n  \n", "two"),
        (b"10%\r99%\r\x1b[31mfailed\x1b(B\x1b[0m\r\n\x1b]0;title\x07", "failed"),
        (b"bad hun\x1b[1mter22", "bad [redacted]"),
        (b"caf\xe9", "caf\ufffd"),
        (b"x" * 9000, "x" * 199 + "…"),
    ],
)
def test_last_words_are_one_safe_line(logs, output, words):
    assert record(logs, 1, output, secrets=["hunter22"]).last_words() == words


async def test_a_log_of_exactly_the_limit_is_whole(logs):
    record(logs, 1, output := numbered(HEAD + TAIL))
    assert await read(logs, 1) == output


@pytest.mark.parametrize("excess", [2, 65_535, 65_536, 65_537, 2 * TAIL + 12_345])
async def test_a_long_log_keeps_its_head_and_tail(logs, excess):
    output = numbered(HEAD + TAIL + excess)
    cuts = sorted(random.Random(excess).sample(range(len(output)), 60))
    record(logs, 1, *(output[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)))
    assert await read(logs, 1) == bounded(output)
    assert logs.size(1) < (HEAD + TAIL) * 1.02


async def test_a_killed_daemon_leaves_all_that_it_had_written(logs, folder):
    script = f"""
import os, pathlib, sys
from rota.system.process.logs import Redactor, RunLogs
log = RunLogs(pathlib.Path({str(folder)!r})).open(7, Redactor())
log.write(sys.stdin.buffer.read())
os.kill(os.getpid(), 9)
"""
    output = numbered(3 * TAIL)
    assert subprocess.run([sys.executable, "-c", script], input=output).returncode == -9
    logs.note(7, "Interrupted.")
    assert await read(logs, 7) == bounded(output + b"[rota] Interrupted.\n")


async def test_a_full_disk_costs_some_output_and_the_log_says_so(logs):
    log = logs.open(1, Redactor())
    with room_for(4):
        log.write(b"one two\n")
        log.write(b"three\n")
        logs.note(1, "No room for this either.")
    assert log.last_words() == "three"
    log.write(b"four\n")
    assert await read(logs, 1) == b"one \n[rota] Some output was lost here: File too large.\nfour\n"


def test_a_log_that_cannot_be_created_still_has_last_words(logs, folder):
    folder.touch()
    assert record(logs, 1, b"oops\n").last_words() == "oops"


async def test_a_follower_sees_output_as_it_comes_until_the_run_ends(logs):
    going, changed = [True], Signal()
    follower = logs.follow(1, live=lambda: bool(going), wake=changed.next)

    async def next_after(event):
        piece = asyncio.ensure_future(anext(follower, None))
        await asyncio.sleep(0)
        assert not piece.done()
        event()
        return await piece

    log = logs.open(1, Redactor())
    assert await next_after(lambda: log.write(b"one\n")) == b"one\n"
    assert await next_after(lambda: logs.note(1, "Two.")) == b"[rota] Two.\n"
    assert await next_after(lambda: (going.clear(), changed.send())) is None


async def test_a_slow_follower_skips_ahead_and_is_told(logs):
    going, output = [True], numbered(3 * TAIL)
    log, follower = logs.open(1, Redactor()), logs.follow(1, live=lambda: bool(going), wake=Signal().next)
    log.write(output[:10])
    first = await anext(follower)
    log.write(output[10:])
    going.clear()
    logs.remove(1)
    assert first + b"".join([piece async for piece in follower]) == bounded(output)


async def test_reading_a_busy_log_without_following_comes_to_an_end(logs):
    log, pieces = logs.open(1, Redactor()), []
    log.write(b"so far\n")
    async for piece in logs.follow(1, live=lambda: False, wake=Signal().next):
        pieces.append(piece)
        log.write(b"more\n")
    assert pieces == [b"so far\n"]


async def test_a_moved_log_replaces_the_other_even_when_it_is_empty(logs):
    record(logs, 999, b"old")
    record(logs, 1000, b"new")
    logs.move(1000, 999)
    assert (await read(logs, 999), logs.highest()) == (b"new", 999)
    logs.move(1001, 999)
    assert await read(logs, 999) == b""


def test_a_removed_log_does_not_come_back(logs, folder):
    log = logs.open(1, Redactor())
    log.write(b"one")
    logs.remove(1)
    logs.remove(1)
    log.write(b"two")
    assert list(folder.iterdir()) == []


def test_the_highest_run_is_found_among_stray_files(logs, folder):
    for run in 9, 9999, 10_002, 10_010:
        record(logs, run, b"x")
    (folder / "11").mkdir()
    (folder / ".DS_Store").touch()
    (folder / "10" / "10010.log.bak").touch()
    assert RunLogs(folder).highest() == 10_010
