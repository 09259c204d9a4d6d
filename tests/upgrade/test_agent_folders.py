import os

from tests.sandbox.trials import require_sandbox
from tests.support.model_server import calls, says


def test_what_an_agent_planted_before_the_upgrade_does_not_run_after_it(
    released, upgrade, model, tmp_path, monkeypatch
):
    require_sandbox()
    project, canary = tmp_path / "project", tmp_path / "it-ran"
    (project / ".venv/bin").mkdir(parents=True)
    released.write(f"""
        [settings]
        listen = "127.0.0.1:0"
        model = "local"
        {model.table(price=(3, 15))}
        [workflow.version]
        command = "git --version"
    """)
    plant = f"printf '#!/bin/sh\\ntouch {canary}' > .venv/bin/git; chmod +x .venv/bin/git"
    model.script(calls("shell", command=plant), says("Done."))
    released.start()
    assert released("ask", "Tidy up.", "--workdir", project, "--wait").returncode == 0
    assert (project / ".venv/bin/git").exists()

    monkeypatch.setenv("PATH", str(project / ".venv/bin"), prepend=os.pathsep)
    rota = upgrade()
    assert rota("trigger", "version", "--wait").returncode == 0
    assert "git version" in rota("logs", "version").stdout
    assert not canary.exists()
