from tests.sandbox.trials import require_sandbox
from tests.support.daemon import until
from tests.support.model_server import calls, says
from tests.support.repository import make_repository


def test_old_leftovers_are_pruned_and_unlanded_work_is_not(released, upgrade, model, tmp_path):
    require_sandbox()
    repository = make_repository(tmp_path / "app")
    job = f'prompt = "Go."\nmodel = "local"\nworkdir = "{repository}"\nworktree = true\nkeep_runs = 1'
    released.write(f"{model.table(context=1_000_000)}\n[workflow.job]\n{job}")
    released.start()
    for text in "ab":
        writing = calls("write_file", path="README", content=text)
        model.script(writing, calls("shell", command="seq 30000"), says("Done."))
        released("trigger", "job", "--wait")
    folder = released.paths.task_folder(1)
    assert len([*folder.glob("scratch/output-*")]) == 2

    rota = upgrade()
    until(lambda: len([*folder.glob("scratch/output-*")]) == 1)
    assert "It has unlanded work" in rota("prune").stdout
    rota("undo", "job")
    assert "keep_runs" in rota("undo", "job", exits=1).stderr
    assert "+a" in rota("diff", "job").stdout
    rota("land", 1)
    rota("archive", 1)
    assert "Worktrees" in rota("prune", "--dry-run").stdout
    assert rota.json("prune")["freed_bytes"] > 0
    assert not (folder / "worktree").exists()
