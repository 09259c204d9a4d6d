"""Ending what a worker leaves running, however it dies. The daemon counts those runs as over at once."""

import subprocess
import sys
from pathlib import Path

from rota.core import concurrency, programs
from rota.core.clock import Clock
from rota.system.process.ending import end_survivors

_ONCE_INPUT_ENDS = 'read -r _; exec "$@"'


def start_reaper(marks: Path, lock: int) -> programs.Process:
    """A shell waits for this process to let go of its pipe.

    It shares the lock, so that no new worker uses the same marks while it looks for them.
    """
    argv = ["/bin/sh", "-c", _ONCE_INPUT_ENDS, "rota", *programs.python(__name__, str(marks))]
    return programs.start(argv, stdin=subprocess.PIPE, pass_fds=[lock], start_new_session=True)


async def end_marked(clock: Clock, marks: Path) -> None:
    await end_survivors(clock, sessions={}, marks=[file.read_text() for file in marks.glob("*")])


if __name__ == "__main__":
    concurrency.run(end_marked(Clock(), Path(sys.argv[1])))
