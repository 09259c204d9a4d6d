import asyncio
import socket
import subprocess
import sys
import threading

import pytest

from rota.core import concurrency
from rota.core.concurrency import Pacer
from tests.support.clock import HandClock


def test_a_name_is_looked_up_while_a_hundred_other_calls_hang():
    async def main():
        answered = threading.Event()
        hung = [asyncio.ensure_future(asyncio.to_thread(answered.wait, 60)) for _ in range(100)]
        await asyncio.sleep(0)
        found = await asyncio.get_running_loop().getaddrinfo("127.0.0.1", 80, family=socket.AF_INET)
        assert not any(each.done() for each in hung)
        answered.set()
        assert all(await asyncio.gather(*hung))
        return found[0][4]

    assert concurrency.run(main()) == ("127.0.0.1", 80)


def test_a_call_s_error_reaches_its_caller():
    with pytest.raises(ZeroDivisionError):
        concurrency.run(asyncio.to_thread(divmod, 1, 0))


def test_stopping_lets_a_write_end_and_does_not_wait_for_a_call_that_never_will():
    program = """if True:
        import asyncio, threading
        from rota.core import concurrency

        async def main():
            loop, begun = asyncio.get_running_loop(), threading.Barrier(3)
            loop.run_in_executor(None, lambda: (begun.wait(), threading.Event().wait()))
            loop.run_in_executor(None, lambda: (begun.wait(), threading.Event().wait(0.1), print("written")))
            begun.wait()

        concurrency.SHUTDOWN_GRACE = 1
        concurrency.run(main())
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "written\n", "")


@pytest.mark.anyio
async def test_slow_work_gives_up_its_place_once_and_carries_on():
    clock, begun, answered = HandClock(), [], asyncio.Event()
    pacer = Pacer(clock, at_once=2, longest=1)

    async def work():
        async with pacer.turn():
            begun.append(1)
            await answered.wait()

    for _ in range(2):
        begun.clear(), answered.clear()
        going = asyncio.gather(*(work() for _ in range(3)))
        await asyncio.sleep(0)
        assert len(begun) == 2
        clock.advance(1)
        await asyncio.sleep(0)
        assert len(begun) == 3
        answered.set()
        await going
