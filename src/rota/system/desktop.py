"""What Rota asks of the person's desktop: to show a notice, and to stay awake."""

import asyncio
import logging
import sys
from asyncio.subprocess import DEVNULL, PIPE

from rota.core import programs
from rota.core.concurrency import Background
from rota.core.text import one_line
from rota.system.autostart import systemd

log = logging.getLogger(__name__)

_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")

NOTIFY_HINT = (
    "Allow notifications from Script Editor in System Settings."
    if sys.platform == "darwin"
    else "It needs `notify-send` (from libnotify), and a daemon started from a desktop or at login."
)


def notify_command(title: str, text: str) -> list[str]:
    """The command. The words are its arguments, and never part of a script."""
    if sys.platform == "darwin":
        return ["osascript", *(part for line in _SCRIPT for part in ("-e", line)), "--", title, text]
    return ["notify-send", "--app-name=Rota", "--", title, text]


class SleepInhibitor:
    """One holder stands for all the work. It reads a pipe from the daemon, so it ends however that does."""

    def __init__(self) -> None:
        self._busy_ticks = 0
        self._released = asyncio.Event()
        self._background = Background()
        self._has_warned = False

    def look(self, *, busy: bool) -> None:
        """Call at each tick. Work must be seen twice running, so short commands never pay for a holder."""
        self._busy_ticks = self._busy_ticks + 1 if busy else 0
        if not busy:
            self._released.set()
        elif self._busy_ticks == 2 and (inhibitor := _inhibitor()):
            self._released = asyncio.Event()
            self._background.start(self._hold(inhibitor, self._released))

    async def close(self) -> None:
        self._released.set()
        await self._background.finish()

    async def _hold(self, inhibitor: list[str], released: asyncio.Event) -> None:
        try:
            holder = await programs.start_async(
                [*inhibitor, "/bin/cat"], stdin=PIPE, stdout=DEVNULL, stderr=PIPE, start_new_session=True
            )
        except OSError as error:
            self._warn(str(error))
            return
        await released.wait()
        assert holder.stdin
        holder.stdin.close()
        _, errors = await holder.communicate()
        if holder.returncode:
            self._warn(errors.decode(errors="replace"))

    def _warn(self, why: str) -> None:
        if not self._has_warned:
            log.warning("The computer could not be kept awake for a run: %s", one_line(why))
        self._has_warned = True


def _inhibitor() -> list[str] | None:
    """Only idle sleep is held off: a closed lid, or the person's own order, must still be obeyed."""
    if sys.platform == "darwin":
        return ["caffeinate", "-i"]
    if systemd.is_running():
        return ["systemd-inhibit", "--what=idle", "--who=Rota", "--why=A run is working"]
    return None
