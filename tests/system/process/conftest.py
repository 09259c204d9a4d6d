import asyncio
import os
import signal
from contextlib import suppress

import psutil
import pytest

from rota.system.process.spawning import Launch, Spawner
from tests.support.clock import HandClock


class Heard(bytearray):
    """A process's output, which a test can wait on."""

    def __init__(self):
        self._more = asyncio.Event()

    def __call__(self, chunk):
        self.extend(chunk)
        self._more.set()

    async def until(self, text):
        while text not in self:
            self._more.clear()
            await self._more.wait()

    async def first_number(self):
        await self.until(b"\n")
        return int(self.split()[0])


@pytest.fixture
def clock():
    return HandClock()


@pytest.fixture
def alive():
    def is_alive(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        return False

    return is_alive


@pytest.fixture
async def start(clock, tmp_path):
    """Starts a shell line or an argv, and gives the child and its output."""
    children = []

    def start_one(command, *, env=(), cwd=tmp_path, on_output=None, on_errors=None, **options):
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        heard, launch = Heard(), Launch(argv, cwd, {"PATH": os.environ["PATH"], **dict(env)}, **options)
        children.append(Spawner(clock).start(launch, on_output or heard, on_errors))
        return children[-1], heard

    yield start_one
    for child in children:
        child.stop()
    clock.advance(10)
    for child in children:
        await child.wait()


@pytest.fixture
def end_later():
    """For processes that a test lets out of their group."""
    processes = []
    yield lambda pid: processes.append(psutil.Process(pid))
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
