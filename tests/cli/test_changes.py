from tests.support.model_server import calls, says
from tests.support.repository import make_repository, sh


def test_an_agents_change_is_reviewed_and_landed_and_its_next_is_discarded(agent, model, tmp_path):
    repository = make_repository(tmp_path / "app")
    content = "héllo\r\n\x1b[2J\n"
    model.script(calls("write_file", path="NEWS", content=content), says("Written."))
    agent("ask", "Write the news.", "--workdir", repository, "--worktree", "--wait")
    assert "rota diff 1" in agent("needs").stdout
    assert "--force" in agent("delete", 1, exits=1).stderr

    shown = agent.on_terminal("diff", 1)
    assert "\x1b[32m+héllo" in shown
    assert "\x1b[2J" not in shown
    (tmp_path / "news.patch").write_bytes(agent("diff", 1, text=False).stdout)
    sh(tmp_path, "git clone app copy; cd copy; git apply ../news.patch")
    assert (tmp_path / "copy" / "NEWS").read_bytes() == content.encode()

    assert "main" in agent("land", 1).stdout
    assert (repository / "NEWS").read_bytes() == content.encode()
    assert agent.json("needs") == []

    model.script(calls("write_file", path="MORE", content="more\n"), says("Written."))
    agent("say", 1, "And more.", "--wait")
    assert [file["path"] for file in agent.json("diff", 1)["files"]] == ["MORE"]
    model.script(calls("write_file", path="UNSEEN", content="more\n"), says("Written."))
    agent("say", 1, "And yet more.", "--wait")
    agent("needs")
    for verb in ("land", "discard"):
        assert "UNSEEN" in agent(verb, 1, exits=1).stderr
    agent("diff", 1)
    agent("discard", 1)
    assert agent.json("needs") == []
    assert not (repository / "MORE").exists()

    model.script(calls("write_file", path="SCRIPTED", content="more\n"), says("Written."))
    agent("say", 1, "Once more.", "--wait")
    agent("land", 1)  # As a script does, with no diff before it.
    assert (repository / "SCRIPTED").exists()


def test_a_redacted_patch_is_refused_by_git_and_the_exact_one_applies(agent, model, tmp_path):
    repository = make_repository(tmp_path / "app")
    body = "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"
    content = f"ghp_{body}\n-----BEGIN PRIVATE KEY-----\nrun this\n{body[::-1]}\n"
    model.script(calls("write_file", path="NEWS", content=content), says("Written."))
    agent("ask", "Write the news.", "--workdir", repository, "--worktree", "--wait")
    shown = agent("diff", 1).stdout
    assert shown.endswith("+ghp_[redacted]\n+-----BEGIN PRIVATE KEY-----\n+run this\n+[redacted]\n")
    (tmp_path / "shown.patch").write_text(shown)
    assert "--exact" in sh(repository, "! git apply ../shown.patch 2>&1")

    (tmp_path / "exact.patch").write_bytes(agent("diff", 1, "--exact", text=False).stdout)
    sh(repository, "git apply ../exact.patch")
    assert (repository / "NEWS").read_text() == content
