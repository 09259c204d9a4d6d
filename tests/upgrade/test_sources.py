"""What a released Rota had seen stays seen, through the upgrade and through edits."""

import json
import signal

import pytest

from tests.support.daemon import until
from tests.support.model_server import says
from tests.upgrade.test_stored_state import gitea, outcomes, show, watching  # noqa: F401


@pytest.mark.parametrize("corrected", ["before", "after"])
def test_a_path_that_is_corrected_around_the_upgrade_loses_nothing(
    released, upgrade, model, tmp_path, corrected
):
    def define(file):
        released.write(
            f'{model.table(price=(3, 15))}\n[workflow.job]\n{watching(file)}\nprompt = "Go."\nmodel = "local"'
        )

    show(feed := tmp_path / "feed", {"id": "there"})
    define(feed)
    released.start()("poll", "job")
    model.script(says("It is a typo."), says("Still a typo."))
    show(feed, {"id": "there"}, {"id": "ticket", "version": 1})
    released("poll", "job")
    first = released.run_of("job", "success")

    feed.unlink()
    show(moved := tmp_path / "moved", {"id": "there"}, {"id": "ticket", "version": 2})
    if corrected == "before":
        released.stop()
        define(moved)
    rota = upgrade()
    define(moved)
    rota("poll", "job")
    assert outcomes(rota, "job") == ["success", "success"]
    assert rota.json("runs")[0]["task"] == first["task"]
    assert "It is a typo." in model.requests[-1].text


def test_waiting_and_held_events_give_way_to_newer_versions(released, upgrade, tmp_path):
    show(feed := tmp_path / "feed")
    keys = 'max_runs = 1\nmax_events = 3\ncommand = "test $ROTA_RUN != 1 || sleep 600"'
    released.write(f"[workflow.job]\n{watching(feed)}\n{keys}")
    released.start()("poll", "job")
    for ids in ("abc", "abcdefg"):
        show(feed, *({"id": each} for each in ids))
        released("poll", "job")
    released("pause", "job")

    rota = upgrade(signal.SIGKILL)
    show(moved := tmp_path / "moved", {"id": "d", "version": 2}, {"id": "e"})
    rota.write(f"[workflow.job]\n{watching(moved)}\n{keys}")
    rota("resume", "job")
    rota("poll", "job")
    outcomes(rota, "job")
    assert [(run["subject"], run["outcome"]) for run in rota.json("runs")[::-1]] == [
        ("a", "interrupted"),
        ("b", "success"),
        ("c", "success"),
        ("d", "replaced"),
        ("d", "success"),
    ]
    assert [need["detail"] for need in rota.json("needs") if need["kind"] == "flood"] == ["e\nf\ng"]


def test_an_item_that_was_listed_in_several_versions_is_not_new_and_may_return(released, upgrade, tmp_path):
    def list_versions(rota, log, site):
        show(feed, *({"id": "log", "version": each} for each in log), {"id": "site", "version": site})
        return rota("poll", "job").stdout

    show(feed := tmp_path / "feed")
    released.write(f'[workflow.job]\n{watching(feed)}\ncommand = "true"')
    released.start()("poll", "job")
    list_versions(released, "abc", "down")
    list_versions(released, "abc", "up")
    assert outcomes(released, "job") == ["success"] * 3

    rota = upgrade()
    assert "nothing new" in list_versions(rota, "abc", "up")
    assert "2 new items" in list_versions(rota, "abca", "down")


def test_a_digest_and_a_follower_go_on_where_they_were(released, upgrade, tmp_path):
    show(feed := tmp_path / "feed", {"id": "old"})
    released.write(f"""
        [workflow.digest]
        {watching(feed).replace("watch", "gather", 1)}
        command = "cat $ROTA_GATHERED"
        [workflow.after]
        watch = {{ source = "workflow", name = "digest" }}
        command = "true"
        """)
    released.start()("poll", "digest")
    released("poll", "after")
    released("pause", "after")
    released("trigger", "digest", "--wait")
    show(feed, {"id": "old"}, {"id": "new"})

    rota = upgrade()
    rota("resume", "after")
    rota("poll", "after")
    assert outcomes(rota, "after") == ["success"]
    rota("trigger", "digest", "--wait")
    assert [item["id"] for item in json.loads(rota("logs", "digest").stdout)] == ["new"]


def test_a_repository_renamed_during_the_upgrade_runs_nothing_again(released, upgrade, gitea, tmp_path):  # noqa: F811
    repo = gitea.new_repo(tmp_path / "app", private=False)
    repo.open_pull("one", "echo one > README")
    source = f'source = "gitea", url = "{gitea.url}", repo = "alice/*", key = "forge", existing = true'
    binding = "--host", gitea.address, "--method", "GET", "--method", "POST"
    released.start()("key", "add", "forge", *binding, input=gitea.tokens["bot"])
    released.write(f'[workflow.reviews]\nwatch = {{ {source} }}\ncommand = "echo Fine."\nthen = "review"')
    [held] = until(lambda: released.client.get("outbox"))

    repo.name = repo.call("PATCH", name="shop")["full_name"]
    rota = upgrade()
    rota("poll", "reviews")
    assert outcomes(rota, "reviews") == ["success"]
    repo.push("one", "echo again > README")
    until(lambda: "1 new item" in rota("poll", "reviews").stdout)
    assert outcomes(rota, "reviews") == ["success"] * 2
    [newer] = rota.json("outbox")
    assert (newer["subject"], newer["ref"] == held["ref"]) == ("alice/shop#1", False)
