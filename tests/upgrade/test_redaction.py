from tests.support.daemon import until
from tests.support.model_server import calls, says


def test_a_waiting_command_that_redaction_had_rewritten_is_made_again_and_spares_the_other_logs(
    released, upgrade, model, tmp_path
):
    logs = tmp_path / "project/logs"
    logs.mkdir(parents=True)
    for name in ("production.log", "access.log"):
        (logs / name).touch()
    (tmp_path / "job.env").write_text("NODE_ENV=production\n")
    places = f'workdir = "{logs.parent}"\nenv_file = "{tmp_path}/job.env"'
    released.write(f'{model.table()}\n[workflow.job]\nprompt = "Go."\nmodel = "local"\n{places}')
    remove = calls("shell", command="rm -f logs/production*", outside_sandbox=True)
    model.script(remove, remove, says("Done"))
    released.start()
    released("trigger", "job")
    [mangled] = until(lambda: released.json("needs"))
    assert mangled["words"] == "Run rm -f logs/[redacted]*"

    rota = upgrade()
    rota("allow", mangled["id"])
    [again] = until(lambda: rota.json("needs"))
    assert again["words"] == "Run rm -f logs/production*"
    rota("allow", again["id"])
    until(lambda: rota.json("runs")[0]["outcome"] == "success")
    assert [path.name for path in logs.iterdir()] == ["access.log"]
