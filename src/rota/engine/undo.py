"""The person takes back what an agent wrote."""

import asyncio
from sqlite3 import Connection

from rota.core.errors import Refused
from rota.core.paths import Paths
from rota.core.protocol.entries import Change
from rota.core.versions import Current
from rota.engine.tasks import refuse_if_on_worker
from rota.engine.turns.conversations import refuse_if_busy
from rota.engine.turns.places import working_folder
from rota.engine.turns.worktrees import Worktrees
from rota.sandbox.files import short
from rota.store import tasks, undo
from rota.store.database import Store
from rota.store.tasks import Task
from rota.system.undo import undo as undo_files


def write_version(entry: int) -> str:
    """That of an undo which would begin with the write in this entry."""
    return f"latest_write-{entry}"


def next_undo(paths: Paths, db: Connection, task: Task, path: str | None) -> Current:
    entry, change = _undoable(db, task, path)[0]
    name = short(change.path, working_folder(paths, db, task))
    return Current(f"Task {task.id}", write_version(entry), f"Undo would now take back a write to {name}.")


async def undo_writes(
    paths: Paths,
    store: Store,
    worktrees: Worktrees,
    task: Task,
    path: str | None,
    *,
    whole_turn: bool,
    version: str | None,
) -> list[str]:
    """Take back its latest write, or all those of the latest turn that wrote. Return the paths."""
    db = store.db
    refuse_if_busy(db, task)  # Also before waiting, which could last as long as a setup.
    async with worktrees.alone(task.id):
        next_undo(paths, db, task, path).require(version)
        writes = _undoable(db, task, path)[: None if whole_turn else 1]
        keep, folder = str(paths.task_keep(task.id)), working_folder(paths, db, task)
        await asyncio.to_thread(undo_files, [change for _, change in writes], keep, folder)
        names = list(dict.fromkeys(short(change.path, folder) for _, change in writes))

        def record(db: Connection) -> None:
            for entry, change in writes:
                undo.mark_undone(db, entry)
                name = short(change.path, folder)
                tasks.add_news(db, task.id, f"The person undid your last write to {name}.")

        await store.soon(record)
    await worktrees.survey(task.id)
    return names


def _undoable(db: Connection, task: Task, path: str | None) -> list[tuple[int, Change]]:
    refuse_if_busy(db, task)
    refuse_if_on_worker(task)
    if writes := undo.undoable(db, task.id, path):
        return writes
    earlier = " Undo stops at a Land or a Discard, and at runs older than `keep_runs` keeps."
    raise Refused(
        f"Task {task.id} has no write{f' to {path}' if path else ''} left to undo."
        f"{earlier if undo.limit(db, task.id) else ''}"
    )
