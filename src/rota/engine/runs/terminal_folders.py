"""The private folders of agents in a terminal, which last as long as their workflows."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from rota.core.paths import Paths
from rota.store import workflows
from rota.store.database import Store

# `rota remove` records a workflow as gone before this instant. One that only vanished from its file may come
# back, and nobody asked for its folder to go.
_REMOVED = 1


class PrivateFolders:
    def __init__(self, paths: Paths, store: Store) -> None:
        self._paths, self._store = paths, store
        self._in_use: list[int] = []

    @contextmanager
    def lend(self, workflow: int) -> Iterator[str]:
        folder = self._paths.terminal_folder(workflow)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        self._in_use.append(workflow)
        try:
            yield str(folder)
        finally:
            self._in_use.remove(workflow)
            self.sweep()

    def sweep(self) -> None:
        for workflow in workflows.gone_before(self._store.db, _REMOVED):
            folder = self._paths.terminal_folder(workflow)
            if workflow not in self._in_use and folder.exists():
                # Out of the way at once, so that a new workflow of that name starts with an empty one.
                trash = self._paths.scratch / f"terminal-{os.urandom(4).hex()}"
                with suppress(OSError):  # The next sweep tries again.
                    trash.parent.mkdir(mode=0o700, exist_ok=True)
                    folder.rename(trash)
                delete = partial(shutil.rmtree, trash, ignore_errors=True)
                asyncio.get_running_loop().run_in_executor(None, delete)
