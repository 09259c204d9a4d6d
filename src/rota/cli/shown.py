"""The versions that earlier commands printed, so that a later yes applies to what was on the screen."""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress

from rota.core import places

_KEPT = 5000


def remember(versions: dict[str, str]) -> None:
    """By name, such as `o12`. Neither a name nor a version may hold white space."""
    if not versions:
        return
    with suppress(OSError), open(_path(), "a+", encoding="utf-8") as file:  # A full disk must not stop it.
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        earlier = {name: each for name, each in _parse(file.read()).items() if name not in versions}
        file.truncate(0)
        kept = dict([*earlier.items()][-_KEPT:]) | versions
        file.writelines(f"{name} {each}\n" for name, each in kept.items())


def last_shown(name: str, prefix: str = "") -> str | None:
    """None if no command has shown it. A bare number gets the prefix, as it does from the daemon."""
    name = name.strip().lower()
    try:
        with open(_path(), encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return _parse(file.read()).get(prefix + name if name.isdecimal() else name)
    except FileNotFoundError:
        return None


def _parse(text: str) -> dict[str, str]:
    return {name: version for name, _, version in (line.partition(" ") for line in text.splitlines())}


def _path() -> str:
    return os.path.join(places.state_folder(), "shown")
