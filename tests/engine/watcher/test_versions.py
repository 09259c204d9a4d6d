"""Every change from an item's last version is an event, and each is in a record."""

import pytest

from tests.engine.watcher.test_edits import poll, watching
from tests.support.forges.github import TOKEN, GitHub
from tests.support.forges.opening import give_key
from tests.support.repository import commit, make_repository, sh


def site(*versions):
    return [{"id": "site", "version": version} for version in versions]


async def test_three_outages_are_three_runs(world, feed):
    await feed.start(feed.workflow('only_if = "version is down"'))
    for version in ("down", "up", "down", "down", "up", "down"):
        await feed.poll(*site(version))
        await world.restart()
    assert feed.handled("version") == [("down",)] * 3


@pytest.mark.parametrize(
    ("listings", "handled"),
    [
        pytest.param(["a", "ab", "aba", "abab"], "abab", id="a log"),
        pytest.param(["ab", "ba", "ab", "bc"], "babc", id="the end of a log"),
        pytest.param(["a", "ba", "cba", "dcb"], "abcd", id="newest first"),
        pytest.param(["a", "aa", "a"], "a", id="a line twice"),
        pytest.param(["ab", "a"], "ba", id="one withdrawn"),
    ],
)
async def test_a_program_may_list_several_versions_of_an_item(world, feed, listings, handled):
    await feed.start(feed.workflow())
    for listing in listings:
        for _ in range(2):
            await feed.poll(*site(*listing))
    assert "".join(version for (version,) in feed.handled("version")) == handled


async def test_versions_that_come_together_are_filtered_and_then_make_one_run_that_counts_them(world, feed):
    await feed.start(feed.workflow('only_if = "version is not up"'))
    await feed.poll(*site("slow", "down", "up"))
    assert (feed.handled("version"), await world.history()) == ([("down",)], [("success", 2)])
    assert (await world.runs())[0]["words"] == "Finished (stands for 2 events)"


async def test_a_held_version_that_a_newer_one_replaces_is_on_record(world, feed):
    await feed.start(feed.workflow("max_events = 1"))
    await feed.poll(*site("a"), "other")
    await feed.poll(*site("b"))
    assert [(run["outcome"], run["subject"]) for run in await world.runs()] == [
        ("replaced", "site"),
        ("success", "site"),
    ]


async def test_a_branch_that_is_put_back_to_an_earlier_commit_runs_again(world, tmp_path):
    repo = make_repository(tmp_path / "app")
    await world.start(watching(f'{{ source = "git", repo = "{repo}" }}'))
    await poll(world)
    commit(repo, "echo 1 > NEWS")
    await poll(world)
    sh(repo, "git reset -q --hard HEAD^")
    await poll(world)
    assert await world.outcomes() == ["success"] * 2


async def test_a_review_is_not_offered_as_current_after_a_commit_that_a_filter_left_out(world):
    with GitHub() as github:
        await world.start("")
        await give_key(world, github.address, TOKEN)
        source = f'source = "github", url = "{github.url}", repo = "acme/app", key = "forge"'
        pull = github.open_pull("acme/app", 1)
        keys = 'only_if = "draft is false"\ncommand = "echo Fine."\nthen = "review"'
        await world.edit(f"[workflow.job]\nwatch = {{ {source}, existing = true }}\n{keys}")
        await poll(world)
        for head, moved_on in (("a", False), ("c", True), ("a", False)):
            pull["draft"], pull["head"]["sha"] = True, head * 40
            await poll(world)
            assert [card["moved_on"] for card in await world.get("/outbox")] == [moved_on]


async def test_a_version_that_failed_is_no_longer_offered_once_a_newer_one_is_let_run(world, feed):
    gate = world.gate()
    await feed.start(feed.workflow("max_events = 1", then=f"test $ROTA_RUN != 1 || ! {gate.wait}"))
    await feed.poll(*site("a"), settle=False)
    await feed.poll(*site("b"), "other", settle=False)
    gate.open()
    await world.ended(1)
    flood, retry = await world.get("/needs")
    await world.post(f"/needs/{flood['id']}/allow")
    await world.settle()
    assert (retry["kind"], await world.get("/needs")) == ("retry", [])
