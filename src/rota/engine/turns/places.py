"""Where a task works, so that its files can be named as its agent names them."""

import os
from sqlite3 import Connection

from rota.core.paths import Paths
from rota.engine.turns.specs import pinned_keys
from rota.store import worktrees
from rota.store.tasks import Task
from rota.system.git.repository import Repository
from rota.system.git.review_checkout import Visit
from rota.system.git.worktree import Worktree


def working_folder(paths: Paths, db: Connection, task: Task) -> str:
    """That of its latest turn, with links resolved."""
    own, keys = paths.task_folder(task.id), pinned_keys(task)
    if task.head:
        return str(Visit(own).worktree.checkout)
    folder = os.path.realpath(keys.workdir or paths.task_work(task.id))
    if keys.worktree and (record := worktrees.get(db, task.id)):
        checkout = Worktree(own, Repository(record.repository)).checkout
        return os.path.realpath(checkout / os.path.relpath(folder, record.repository))
    return folder
