"""The files in a worktree that are not work, such as ignored ones, and which of them can be made again.

Any other may be the person's, or a result that they want, so Rota neither removes nor overwrites it.
Call `Worktree.gather` or `Worktree.move` first: what is untracked is whatever that left out.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rota.system.git.worktree import Worktree

_CACHE_TAG = "CACHEDIR.TAG"  # By which uv, cargo, pytest and others mark a folder that they can make again.


def irreplaceable(worktree: Worktree) -> list[str]:
    """All but caches, and what `setup` made and nobody has changed. A nested repository ends in a slash."""
    found, from_setup = _stamps(worktree), _made_by_setup(worktree)
    caches = {os.path.dirname(path) for path in found if os.path.basename(path) == _CACHE_TAG}
    paths = [
        path
        for path, stamp in found.items()
        if from_setup.get(path) != stamp
        and not any(
            folder in caches or os.path.basename(folder) == "__pycache__" for folder in _parents(path)
        )
    ]
    return [*paths, *worktree.filled_submodules()]


def not_from_setup(worktree: Worktree) -> set[str]:
    """Ask this before `setup` runs, and give it to `note_setup` afterwards."""
    from_setup = _made_by_setup(worktree)
    return {path for path, stamp in _stamps(worktree).items() if from_setup.get(path) != stamp}


def note_setup(worktree: Worktree, others: set[str]) -> None:
    # A nested repository's stamp would not show a change within it.
    made = {
        path: stamp for path, stamp in _stamps(worktree).items() if path not in others and path[-1] != "/"
    }
    draft = _record(worktree).with_suffix(".new")
    draft.write_text(json.dumps(made))
    draft.replace(_record(worktree))


def in_the_way(worktree: Worktree, old: str, new: str) -> list[str]:
    """Those that moving the checkout from one commit to another would overwrite or delete."""
    added = set(worktree.git.fields("diff-tree", "-r", "--name-only", "--diff-filter=A", old, new))
    taken = added.union(*map(_parents, added))
    return [
        path
        for path in (irreplaceable(worktree) if added else ())
        if path.rstrip("/") in taken or not added.isdisjoint(_parents(path))
    ]


def _stamps(worktree: Worktree) -> dict[str, list[int]]:
    stamps = {}
    for path in worktree.git.fields("ls-files", "--others"):
        with suppress(FileNotFoundError):
            status = os.lstat(worktree.checkout / path)
            stamps[path] = [status.st_size, status.st_mtime_ns]
    return stamps


def _made_by_setup(worktree: Worktree) -> dict[str, list[int]]:
    return dict(json.loads(_record(worktree).read_text())) if _record(worktree).exists() else {}


def _record(worktree: Worktree) -> Path:
    return worktree.private / "made-by-setup.json"


def _parents(path: str) -> Iterator[str]:
    while path := os.path.dirname(path):
        yield path
