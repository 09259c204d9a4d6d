import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.sandbox.trials import require_sandbox
from tests.support.daemon import until
from tests.support.forges.gitea import running_gitea
from tests.support.model_server import calls, says
from tests.support.repository import make_repository, sh


def show(feed, *items):
    feed.write_text("".join(f"{json.dumps(item)}\n" for item in items))


def watching(feed):
    return f'watch = {{ source = "command", command = ["cat", "{feed}"] }}'


def outcomes(rota, workflow):
    """Oldest first, once none is going."""

    def ended():
        found = [run["outcome"] for run in rota.client.get("runs", workflow=workflow)][::-1]
        return {"queued", "running"}.isdisjoint(found) and [found]

    return until(ended)[0]


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as server:
        yield server


def test_the_released_code_is_what_writes_the_state(released, released_source):
    asking = [sys.executable, "-P", "-c", "import rota; print(rota.__file__)"]
    assert subprocess.check_output(asking, env=released.environment(), text=True).startswith(
        str(released_source)
    )


def test_runs_logs_pauses_and_keys_behind_a_passphrase_are_kept(released, upgrade, model):
    released.write(f"""{model.table(price=(3, 15))}key = "mine"
        [workflow.backup]
        schedule = "0 3 1 1 *"
        command = "echo saved 3 files"
        [workflow.brief]
        prompt = "Well?"
        model = "local"
        """)
    released.start()
    released("key", "add", "mine", input="made-up-secret-0123456789\n")
    released("key", "passphrase", input="open sesame\n")
    model.script(says("Very well."), says("Still well."))
    for name in ("backup", "brief"):
        released("trigger", name, "--wait")
    released("pause", "backup")
    before = released.json("runs")

    rota = upgrade()
    after = rota.json("runs")
    assert [{name: new[name] for name in old} for old, new in zip(before, after, strict=True)] == before
    assert rota("logs", "backup").stdout == "saved 3 files\n"
    assert [job["state"] for job in rota.json("jobs") if job["name"] == "backup"] == ["paused"]
    rota("unlock", input="open sesame\n")
    rota("say", "brief", "And now?", "--wait")
    assert model.requests[-1].headers["authorization"] == "Bearer made-up-secret-0123456789"
    assert "Very well." in model.requests[-1].text
    with closing(sqlite3.connect(rota.paths.database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_what_was_seen_stays_seen_and_a_subject_keeps_its_conversation(released, upgrade, model, tmp_path):
    show(feed := tmp_path / "feed", {"id": "there"})
    workflow = f'[workflow.triage]\n{watching(feed)}\nprompt = "Triage."\nmodel = "local"'
    released.write(f"{model.table(price=(3, 15))}\n{workflow}")
    released.start()("poll", "triage")
    model.script(says("It is a typo."), says("Still a typo."))
    show(feed, {"id": "there"}, {"id": "ticket", "version": 1})
    released("poll", "triage")
    first = released.run_of("triage", "success")

    rota = upgrade()
    assert "nothing new" in rota("poll", "triage").stdout
    show(feed, {"id": "there"}, {"id": "ticket", "version": 2})
    rota("poll", "triage")
    assert outcomes(rota, "triage") == ["success", "success"]
    assert rota.json("runs")[0]["task"] == first["task"]
    assert "It is a typo." in model.requests[-1].text


def test_a_held_flood_and_a_failed_event_can_still_be_run(released, upgrade, tmp_path):
    show(feed := tmp_path / "feed")
    mended = tmp_path / "mended"
    released.write(f'[workflow.job]\n{watching(feed)}\nmax_events = 1\ncommand = "test -e {mended}"')
    released.start()("poll", "job")
    show(feed, {"id": "a"})
    released("poll", "job")
    released.run_of("job", "failed")
    show(feed, {"id": "a"}, {"id": "b"}, {"id": "c"})
    released("poll", "job")

    rota = upgrade()
    mended.touch()
    needs = [need for need in rota.json("needs") if need["kind"] in ("flood", "retry")]
    assert [need["kind"] for need in needs] == ["flood", "retry"]
    for need in needs:
        rota("allow", need["id"])
    assert outcomes(rota, "job") == ["failed", "success", "success", "success"]


def test_news_that_a_precheck_has_had_is_not_news_again(released, upgrade):
    released.write('[workflow.job]\nprecheck = "echo same"\nrun_if = "changes"\ncommand = "true"')
    released.start()("trigger", "job", "--wait")
    rota = upgrade()
    rota("trigger", "job", "--wait", exits=None)
    assert outcomes(rota, "job") == ["success", "skipped"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
@pytest.mark.parametrize(
    ("call", "file"),
    [
        (calls("shell", command="echo once >> done", outside_sandbox=True), "done"),
        (calls("write_file", path="AGENTS.md", content="once\n"), "AGENTS.md"),
    ],
    ids=["command", "write"],
)
def test_one_yes_settles_a_question_that_waited(released, upgrade, model, tmp_path, call, file, how):
    (folder := tmp_path / "notes").mkdir()
    released.write(f'{model.table()}\n[workflow.job]\nprompt = "Go."\nmodel = "local"\nworkdir = "{folder}"')
    model.script(call, says("Done."))
    released.start()("trigger", "job")
    asked = released.question()

    rota = upgrade(how)
    assert rota.question()["words"] == asked["words"]
    rota("allow", asked["id"])
    rota.run_of("job", "success")
    assert (folder / file).read_text() == "once\n"


def test_unlanded_work_lands_and_a_write_can_be_undone(released, upgrade, model, tmp_path):
    require_sandbox()
    repository = make_repository(tmp_path / "app")
    released.write(f'[settings]\nmodel = "local"\n{model.table()}')
    model.script(
        calls("shell", command="echo committed > NEWS; git add NEWS; git commit -qm 'Add the news'"),
        calls("write_file", path="TODO", content="uncommitted\n"),
        calls("write_file", path="README", content="regretted\n"),
        says("Written."),
    )
    released.start()("ask", "Write the news.", "--workdir", repository, "--worktree", "--wait")

    rota = upgrade()
    assert [need["kind"] for need in rota.json("needs")] == ["changes"]
    rota("undo", 1)
    assert [file["path"] for file in rota.json("diff", 1)["files"]] == ["NEWS", "TODO"]
    rota("land", 1)
    assert sh(repository, "cat README NEWS TODO").split() == ["hello", "committed", "uncommitted"]
    assert "Add the news" in sh(repository, "git log")


def test_held_reviews_are_posted_once_or_give_way_to_a_newer(released, upgrade, gitea, tmp_path):
    repo = gitea.new_repo(tmp_path / "app")
    for branch in ("one", "two"):
        repo.open_pull(branch, f"echo {branch} > README")
    source = f'source = "gitea", url = "{gitea.url}", repo = "{repo.name}", key = "forge", existing = true'
    released.start()
    binding = "--host", gitea.address, "--method", "GET", "--method", "POST"
    released("key", "add", "forge", *binding, input=gitea.tokens["bot"])
    released.write(f'[workflow.reviews]\nwatch = {{ {source} }}\ncommand = "echo Fine."\nthen = "review"')
    until(lambda: len(released.client.get("outbox")) == 2)
    refs = {item["subject"][-1]: item["ref"] for item in released.json("outbox")}
    released("outbox", "edit", refs["1"], "--stdin", input="Fine, and thank you.")

    rota = upgrade()
    assert "nothing new" in rota("poll", "reviews").stdout
    rota("outbox", "post", refs["1"])
    [review] = repo.call("GET", "/pulls/1/reviews")
    assert review["body"].endswith("Fine, and thank you.")

    repo.push("two", "echo again > README")
    until(lambda: "1 new item" in rota("poll", "reviews").stdout)
    assert outcomes(rota, "reviews") == ["success"] * 3
    [newer] = rota.json("outbox")
    assert (newer["subject"][-1], newer["ref"] in refs.values()) == ("2", False)
