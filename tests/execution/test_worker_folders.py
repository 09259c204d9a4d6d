import os

from rota.core.paths import Paths
from rota.core.protocol.entries import Result
from rota.execution.worker.folders import KEPT_FOR, WorkerDirs
from tests.sandbox.trials import write


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_month_without_use_takes_a_tasks_caches_and_leaves_what_its_agent_made(tmp_path):
    dirs = WorkerDirs(Paths(tmp_path / "config", tmp_path / "state"), "daemon")
    monthly, review = map(dirs.paths.task_folder, (1, 2))
    for file in (monthly / "work/report", monthly / "scratch/cache", review / "visit/worktree/README"):
        write(file, "x")
    for folder in (monthly, review):
        os.utime(folder, (0, 0))
    dirs.prune(KEPT_FOR + 1)
    assert (files_in(monthly), review.exists()) == (["work/report"], False)


def test_a_busy_task_keeps_only_the_saved_output_that_its_agent_knows_of(tmp_path):
    dirs = WorkerDirs(Paths(tmp_path / "config", tmp_path / "state"), "daemon")
    folder = dirs.paths.task_folder(1)
    for name in ("keep/contents/abc", "scratch/output-00000001", "scratch/output-00000002", "scratch/notes"):
        write(folder / name, "x")
    dirs.prune_leftovers(1, [Result("1", "shell", f"Read on at line 9 of {folder}/scratch/output-00000002")])
    assert files_in(folder) == ["scratch/notes", "scratch/output-00000002"]
