"""Whether a service should run, and when it is started again."""

from rota.config.service import Service
from rota.core.durations import parse_duration
from rota.store.services import Wish

STEADY = 30
"""Seconds that a process must last for its end not to count as a quick one."""

FLAPPING = 3
"""Quick ends in a row."""

LONGEST_BACKOFF = 60


def still_stands(wish: Wish, service: Service, boot: str) -> bool:
    if wish.what == "pause":
        return True
    if wish.enabled != service.enabled:  # The edit is the later word.
        return False
    return not (wish.what == "stop" and service.restart == "always" and wish.boot != boot)


def is_wanted(service: Service, wish: Wish | None) -> bool:
    return wish.what == "start" if wish else service.enabled


def restart_wait(service: Service, *, failed: bool, quick_ends: int) -> int | None:
    """None when it stays down."""
    if service.restart == "no" or (service.restart == "on-failure" and not failed):
        return None
    backoff: int = min(2 ** min(quick_ends - 1, 16), LONGEST_BACKOFF) if quick_ends else 0
    return max(parse_duration(service.restart_delay), backoff)


def starts_alike(one: Service, other: Service) -> bool:
    """The other keys apply without a restart."""
    return all(getattr(one, key) == getattr(other, key) for key in ("command", "workdir", "env", "env_file"))
