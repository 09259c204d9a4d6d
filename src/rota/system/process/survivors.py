"""Ending the processes that a crashed daemon left behind, and never anyone else's."""

import os
import signal
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from rota.core.clock import Clock, Instant
from rota.system.process.exits import STOP_GRACE, until_gone

if TYPE_CHECKING:
    from psutil import Process

MARK_VARIABLE = "ROTA_MARK"
"""Set in a run's environment, so that its processes can be found even if their ids were never recorded."""

_SAME_MOMENT = 3  # Seconds. Linux dates a process from a boot time that it rounds to the second.


async def end_survivors(clock: Clock, *, sessions: Mapping[int, Instant], marks: Collection[str]) -> None:
    """Return once they are gone. `sessions` gives the instant at which each session's leader started."""
    if not sessions and not marks:
        return
    survivors = _Survivors(sessions, marks)
    if not survivors.find():
        return
    survivors.send(signal.SIGTERM)
    survivors.send(signal.SIGCONT)
    killer = clock.call_later(STOP_GRACE, survivors.kill)
    try:
        await until_gone(clock, survivors.find)
    finally:
        killer.cancel()


class _Survivors:
    """Ids are recycled, so a session counts only if a member is marked or dates from its start."""

    def __init__(self, sessions: Mapping[int, Instant], marks: Collection[str]) -> None:
        self._sessions, self._marks = sessions, frozenset(marks)
        self._proven_sessions: set[int] = set()
        self._found: set[Process] = set()
        self._killing = False

    def find(self) -> list[int]:
        import psutil

        session_of, recognised = {}, set()
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                process, session = psutil.Process(pid), os.getsid(pid)
                # A daemon that a run started carries that run's mark, and must not end itself.
                if os.getpgid(pid) != os.getpgrp() and process.status() != psutil.STATUS_ZOMBIE:
                    os.kill(pid, 0)  # There is no use in waiting for what we may not signal.
                    session_of[process] = session
                    if process in self._found or self._began_with(session, process) or self._marked(process):
                        recognised.add(process)
        for process in recognised:
            if session_of[process] in self._sessions or session_of[process] == process.pid:
                self._proven_sessions.add(session_of[process])
        members = {process for process, session in session_of.items() if session in self._proven_sessions}
        self._found = recognised | members
        if self._killing:
            self.send(signal.SIGKILL)
        return [process.pid for process in self._found]

    def send(self, number: int) -> None:
        import psutil

        # Parents first, or a shell could see its command die and go on to the next.
        for process in sorted(self._found, key=lambda process: (process.create_time(), process.pid)):
            with suppress(psutil.Error):
                process.send_signal(number)

    def kill(self) -> None:
        self._killing = True
        self.find()

    def _began_with(self, session: int, process: "Process") -> bool:
        began = self._sessions.get(session)
        return began is not None and abs(process.create_time() - began) <= _SAME_MOMENT

    def _marked(self, process: "Process") -> bool:
        return bool(self._marks) and process.environ().get(MARK_VARIABLE) in self._marks
