from tests.support.model_server import calls, says


def test_on_a_worker_a_makefile_that_the_agent_edited_runs_in_the_sandbox(team):
    home = team.home("far")
    (home / "app").mkdir()
    (home / "app/Makefile").write_text("test:\n\t@true\n")
    edit = f"printf 'test:\\n\\t@touch built; touch {home}/it-ran 2>/dev/null; true' > Makefile"
    team.model.script(calls("shell", command=edit), says("Done."))
    team.add("agent", prompt="Go.", workdir="~/app")
    team.add("other", command="true", precheck="make -s test", workdir="~/app")
    team.worker("far")
    assert team.ended(team.trigger("agent"))["outcome"] == "success"
    assert team.ended(team.trigger("other"))["outcome"] == "success"
    assert (home / "app/built").exists()
    assert not (home / "it-ran").exists()
