"""The processes of one session. A group is too narrow: `timeout` and some shells make their own."""

import os
import sys
from contextlib import suppress


def living_members(session: int) -> list[int]:
    """Leaves out zombies, which stay for ever in a container whose first process reaps nothing."""
    members = []
    for pid in _pids():
        try:
            if os.getsid(pid) == session and _is_ours_to_end(pid):
                members.append(pid)
        except OSError:  # It has gone, or belongs to another user. `suppress` would triple this loop's time.
            continue
    return members


def signal_session(session: int, number: int) -> None:
    """The leader's group first, or a shell could see its command die and go on to the next."""
    _signal_group(session, number)
    groups = set()
    for pid in living_members(session):
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    for group in groups - {session}:
        _signal_group(group, number)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _pids() -> list[int]:
    """Every run's end comes through here, and psutil would stay in the idle daemon's memory."""
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()


def _is_ours_to_end(pid: int) -> bool:
    import psutil

    os.kill(pid, 0)
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
