from tests.sandbox.trials import require_sandbox
from tests.support.model_server import calls, says


def test_a_worker_asks_about_a_path_in_doubt_and_a_no_erases_nothing(team):
    require_sandbox()
    folder = team.home("shared")
    team.model.script(calls("shell", command="git init -q"), says("Done."))
    team.add("job", prompt="Go.", workdir=str(folder))
    team.worker("ash")
    run, question = team.trigger("job"), team.rota.question()
    assert "You or a command changed .git" in question["detail"]
    assert (folder / ".git").exists()
    team.rota("deny", question["id"])
    assert team.ended(run)["outcome"] == "success"
    assert not (folder / ".git").exists()
    assert len(list(team.rota.folder.parent.glob("**/aside/refused/*/.git/HEAD"))) == 1
