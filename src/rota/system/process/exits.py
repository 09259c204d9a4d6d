"""Hearing from the kernel that processes have ended, whether or not they are our children."""

import asyncio
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from subprocess import Popen

from rota.core.clock import Clock

STOP_GRACE = 10
"""Seconds between SIGTERM and SIGKILL."""

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 5
_PIDFD_OPEN = 434  # The system call's number.


async def exit_code(clock: Clock, child: Popen[bytes]) -> int:
    """Wait for a child and reap it. Death by a signal counts as 128 plus its number, as in a shell."""
    pauses = _pauses()
    while (code := child.poll()) is None:
        await _exit_or_pause(clock, child.pid, next(pauses), only_exit=True)
    return code if code >= 0 else 128 - code


async def until_gone(clock: Clock, find_living: Callable[[], list[int]]) -> None:
    """Looks again now and then, because nothing announces that a process has left its session."""
    pauses = _pauses()
    while living := find_living():
        await _exit_or_pause(clock, living[0], next(pauses))


def _pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 2, _LONGEST_PAUSE)


async def _exit_or_pause(clock: Clock, pid: int, pause: float, *, only_exit: bool = False) -> None:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    with ExitStack() as undo:
        try:
            notice = undo.enter_context(_exit_notice(pid))
        except ProcessLookupError:
            await asyncio.sleep(0)
            return
        except OSError:  # No descriptor to spare, or a kernel without the call.
            only_exit = False
        else:
            loop.add_reader(notice, woken.set)
            undo.callback(loop.remove_reader, notice)
        if not only_exit:
            undo.callback(clock.call_later(pause, woken.set).cancel)
        await woken.wait()


@contextmanager
def _exit_notice(pid: int) -> Iterator[int]:
    """A descriptor that becomes readable when the process ends."""
    if sys.platform == "linux":
        notice = getattr(os, "pidfd_open", _pidfd_open)(pid)
        try:
            yield notice
        finally:
            os.close(notice)
    else:
        with closing(select.kqueue()) as queue:
            exit_of = select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)
            queue.control([exit_of], 0)
            yield queue.fileno()


def _pidfd_open(pid: int) -> int:
    """Pythons built for old systems, as conda's are, leave it out. Polling would see an exit seconds late."""
    import ctypes

    if (notice := int(ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_OPEN, pid, 0))) < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open")
    return notice
