"""Taking back an agent's writes: all of those asked for, or none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple

from rota.core.errors import Invalid, Refused
from rota.core.protocol.entries import Change
from rota.sandbox import files
from rota.sandbox.files import Contents


class _Step(NamedTuple):
    path: str
    now: Contents | None
    old: Contents | None


def undo(changes: Sequence[Change], keep: str, folder: str = "") -> None:
    """`changes` are newest first. Blocks. Errors name the file from `folder`."""
    by_path: dict[str, list[Change]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change)
    steps = []
    for path, writes in by_path.items():
        with _naming(path, folder):
            steps.append(_plan(writes, keep, files.short(path, folder)))
    with ExitStack() as rollback:
        for step in steps:
            with _naming(step.path, folder):
                _replace(step.path, step.now, step.old)
            rollback.callback(_roll_back, step, folder)
        rollback.pop_all()


def _plan(writes: list[Change], keep: str, name: str) -> _Step:
    path, before = writes[0].path, writes[-1].before
    now = files.read(path)
    if files.digest(now) == before:  # Put back by hand, or by an undo that a crash cut short.
        return _Step(path, now, now)
    if files.digest(now) != writes[0].after:
        raise Refused(f"Nothing was undone, because {name} has changed since. Undo later changes first.")
    if any(later.before != earlier.after for later, earlier in pairwise(writes)):
        raise Refused(
            f"Nothing was undone, because something else changed {name} between the agent's writes. "
            "Undo them one at a time."
        )
    if before is None:
        return _Step(path, now, None)
    old = files.read(files.kept_path(keep, before))
    if old is None or files.digest(old) != before:
        raise Refused(
            f"Nothing was undone, because the old contents of {name} are no longer kept. "
            "Restore it from git or a backup."
        )
    return _Step(path, now, Contents(old.data, now.mode if now else None))


def _replace(path: str, expected: Contents | None, contents: Contents | None) -> None:
    if contents == expected:
        return
    if files.read(path) != expected:
        raise Refused(f"Nothing was undone, because {path} changed meanwhile.")
    if contents:
        files.write(path, contents)
    else:
        with files.parent_of(path) as folder:
            os.unlink(os.path.basename(path), dir_fd=folder)


def _roll_back(step: _Step, folder: str) -> None:
    try:
        _replace(step.path, step.old, step.now)
    except (OSError, Invalid, Refused) as error:
        name = files.short(step.path, folder)
        raise Refused(f"The undo failed after {name} was undone. Undo again to finish it.") from error


@contextmanager
def _naming(path: str, folder: str) -> Iterator[None]:
    name = files.short(path, folder)
    try:
        yield
    except Invalid:
        raise Refused(f"Nothing was undone, because {name} is no longer a regular file.") from None
    except OSError as error:
        raise Refused(f"Nothing was undone, because {name} cannot be restored: {error.strerror}.") from None
