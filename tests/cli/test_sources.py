import json
import signal

from tests.server.test_process import is_alive
from tests.support.daemon import until


def test_a_watch_is_added_tried_polled_and_its_flood_allowed(rota, tmp_path):
    feed = tmp_path / "my feed"

    def show(*ids):
        feed.write_text("".join(json.dumps({"id": id, "title": f"Item {id}\x1b[2J"}) + "\n" for id in ids))

    show(1, 2)
    watch = f"command command=\"cat '{feed}'\" every=1h existing=false"
    keys = ("--only-if", "id is not 2", "--max-events", 1, "--command", 'cat "$ROTA_EVENT"')
    rota("add", "job", "--watch", watch, *keys)
    assert [(each["id"], each["passes"]) for each in rota.json("test", "job")] == [("1", True), ("2", False)]
    shown = rota("test", "job").stdout
    assert "It fails `id is not 2`" in shown
    assert "\x1b" not in shown
    assert json.loads(rota("trigger", "job", "--item", 1, "--wait").stdout)["id"] == "1"
    assert "“Item 1" in rota("runs").stdout

    assert "nothing new" in rota("poll", "job").stdout
    show(3, 4)
    assert "2 new items" in rota("poll", "job").stdout
    assert "Item 4" in rota("needs").stdout
    assert "holds 2 items" in rota("why", "job").stdout
    assert rota("poll", "job").stdout.startswith("Checked job. Rota holds 2 items")
    rota("allow", rota.json("needs")[0]["id"])
    assert len(rota.json("runs")) == 3

    feed.unlink()
    assert "cat exited with code 1" in rota("poll", "job", exits=1).stderr


def test_sources_are_given_as_words_or_as_toml(rota, tmp_path):
    both = ("--gather", "git repo=app", "--gather", '{ source = "git", repo = "/b" }')
    rota("add", "job", *both, "--command", "true", cwd=tmp_path)
    assert [each["repo"] for each in rota.json("describe", "job")["keys"]["gather"]] == [
        f"{tmp_path}/app",
        "/b",
    ]
    rota("edit", "job", "--gather", "git repo=/c branch=7")
    assert rota.json("describe", "job")["keys"]["gather"] == {"source": "git", "repo": "/c", "branch": "7"}
    assert "Did you mean 'repo'?" in rota("edit", "job", "--watch", "git rpo=a", exits=1).stderr
    assert "not closed" in rota("edit", "job", "--watch", "git repo='a", exits=2).stderr


def test_a_field_may_be_missing_from_every_item_but_not_misspelt(rota):
    def watch(line):
        source = """{ source = "command", command = ["echo", '{"id": 1, "state": 2}'], existing = true }"""
        rota.write(f'[workflow.job]\nwatch = {source}\nonly_if = "{line}"\ncommand = "true"')

    watch("sate is not 3")
    assert "Did you mean 'state'?" in rota("poll", "job", exits=1).stderr
    assert "job cannot check" in rota("doctor", exits=1).stdout
    watch("draft is not true")
    assert "No item has 'draft'" in rota("test", "job").stdout
    rota("poll", "job")
    rota.run_of("job", "success")
    assert "No item has 'draft'" in rota("why", "job").stdout
    watch("state is 2")
    rota("poll", "job")
    assert "No item has" not in rota("why", "job").stdout


def test_a_number_that_two_repositories_share_asks_which(rota):
    source = """{ source = "command", command = ["printf", '{"id": "%s#7"}\\n', "api", "web"] }"""
    rota.write(f'[workflow.job]\nwatch = {source}\ncommand = "true"')
    assert "api#7 or web#7" in rota("trigger", "job", "--item", 7, exits=1).stderr


def test_a_program_that_was_listing_items_at_a_crash_is_ended_by_the_next_daemon(rota, tmp_path):
    (script := tmp_path / "list.sh").write_text(f"sleep 100 & echo $! >> {tmp_path}/pids; wait")
    (pids := tmp_path / "pids").touch()
    rota("add", "job", "--watch", f"command command='sh {script}'", "--command", "true")
    hung = int(until(pids.read_text))
    rota.stop(signal.SIGKILL)
    rota.start()
    assert not is_alive(hung)
