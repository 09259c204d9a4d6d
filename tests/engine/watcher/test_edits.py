"""A source is the same one after an edit, so nothing is lost and nothing runs twice."""

import pytest
from msgspec import structs

from rota.connectors.forge import connector
from rota.engine.sources.opening import SourceUse
from tests.engine.watcher.test_agents_on_events import watcher
from tests.support.forges.github import GitHub, shaped
from tests.support.model_server import says
from tests.support.repository import commit, make_repository
from tests.support.world import ApiError


async def poll(world):
    words = (await world.post("/workflows/job/poll"))["words"]
    await world.settle()
    return words


def watching(*tables):
    return f'[workflow.job]\nwatch = [{", ".join(tables)}]\ncommand = "true"\nmax_runs = 1\n'


async def subjects(world):
    return [run["subject"].split()[0] for run in await world.runs("job")]


@pytest.mark.parametrize("while_down", [False, True])
async def test_what_came_while_a_programs_path_was_wrong_runs_once_it_is_corrected(world, feed, while_down):
    feed.show("old")
    await feed.start(feed.workflow("max_runs = 1"))
    feed.file = feed.file.rename(world.folder / "moved.jsonl")
    feed.show("old", *"abcde")
    with pytest.raises(ApiError, match="exited with code 1"):
        await feed.poll()
    world.write(feed.workflow("max_runs = 1"))
    await (world.restart() if while_down else world.engine.reload())
    await world.until_outcome(5, "success")
    assert (feed.handled(), world.notices()) == ([*"abcde"], ["blind", "sees"])


async def test_a_subject_keeps_its_conversation_when_its_program_moves(world, feed, model):
    model.script(says("It is a typo."), says("Still a typo."))
    await feed.start(watcher(feed, model))
    await feed.poll({"id": "ticket", "version": 1})
    feed.file = feed.file.rename(world.folder / "moved.jsonl")
    await world.edit(watcher(feed, model))
    await feed.poll({"id": "ticket", "version": 2})
    assert [(run["outcome"], run["task"]) for run in await world.runs()] == [("success", 1)] * 2
    assert "It is a typo." in model.requests[-1].text


async def test_two_programs_that_move_and_change_places_are_told_apart_from_a_third(world):
    def program(folder, name, *ids):
        (file := world.folder / f"{folder}-{name}").write_text("".join(f'{{"id": "{id}"}}\n' for id in ids))
        return f'{{ source = "command", command = ["cat", "{file}"] }}'

    await world.start(watching(program("old", "tickets", "t1"), program("old", "alarms", "a1")))
    await poll(world)
    moved = program("new", "alarms", "a1", "a2"), program("new", "tickets", "t1", "t2")
    await world.edit(watching(program("elsewhere", "orders", "o1"), *moved))
    await poll(world)
    assert sorted(await subjects(world)) == ["a2", "t2"]


async def test_a_source_that_is_taken_out_and_put_back_goes_on_where_it_was(world, feed):
    await feed.start(feed.workflow())
    await feed.poll("a")
    await world.edit('[workflow.job]\ncommand = "true"')
    feed.show("a", "b")
    await world.edit(feed.workflow())
    await feed.poll()
    assert feed.handled() == ["a", "b"]


def test_a_key_that_a_later_rota_adds_changes_no_sources_name():
    class Later(connector.GitHub, frozen=True, tag="github"):
        on: str = "pull_request"

    today = connector.GitHub("acme/app")
    assert SourceUse(Later(**structs.asdict(today))).first_name == SourceUse(today).first_name


async def test_a_commit_that_came_while_a_repository_moved_runs(world, tmp_path):
    repo = make_repository(tmp_path / "app")
    await world.start(watching(f'{{ source = "git", repo = "{repo}" }}'))
    await poll(world)
    commit(repo := repo.rename(tmp_path / "shop"), "echo 1 > NEWS")
    await world.edit(watching(f'{{ source = "git", repo = "{repo}" }}'))
    await poll(world)
    assert await world.outcomes() == ["success"]


async def test_a_paused_follower_loses_nothing_to_a_renaming_and_gains_nothing_from_another_leader(world):
    leaders = '[workflow.first]\ncommand = "true"\n[workflow.other]\ncommand = "true"\n'
    await world.start(leaders + watching('{ source = "workflow", name = "first" }'))
    await poll(world)
    await world.post("/workflows/job/pause")
    await world.run("first")
    await world.post("/workflows/first/rename", name="second")
    await world.post("/workflows/job/resume")
    await poll(world)
    assert await world.outcomes("job") == ["success"]
    await world.run("other")
    await world.edit(leaders + watching('{ source = "workflow", name = "other" }'))
    await poll(world)
    assert await world.outcomes("job") == ["success"]


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


def on_github(github, repo):
    return watching(f'{{ source = "github", url = "{github.url}", repo = {repo} }}')


def own(github, **ids):
    github.lists["/orgs/acme/repos"] = [
        shaped("minimal-repository", full_name=f"acme/{name}", id=id) for name, id in ids.items()
    ]


async def test_a_second_repository_gets_a_first_check_while_the_first_goes_on(world, github):
    for repo in ("acme/app", "acme/web"):
        github.open_pull(repo, 1)
    await world.start(on_github(github, '"acme/app"'))
    await poll(world)
    github.open_pull("acme/app", 2)
    await world.edit(on_github(github, '["acme/app", "acme/web"]'))
    await poll(world)
    github.open_pull("acme/web", 2)
    await poll(world)
    assert await subjects(world) == ["acme/app#2", "acme/web#2"]


async def test_a_new_repository_that_takes_a_renamed_ones_name_is_another(world, github):
    own(github, app=1)
    github.open_pull("acme/app", 1)
    await world.start(on_github(github, '"acme/*"'))
    await poll(world)
    own(github, legacy=1, app=2)
    github.lists["/repos/acme/legacy/pulls"] = github.lists.pop("/repos/acme/app/pulls")
    github.open_pull("acme/app", 1, title="Another")
    for _ in range(2):
        await poll(world)
    assert await subjects(world) == ["acme/app#1"]


async def test_two_gmail_accounts_are_two_sources_but_one_cannot_be_watched_twice(world):
    work, home = (f'{{ source = "gmail", key = "{key}" }}' for key in ("work", "home"))
    await world.start(watching(work, home) + "start_paused = true")
    definition = world.engine.catalog.find("job")
    names = {world.engine.sources.name_of(definition, each) for each in definition.workflow.watch}
    assert len(names) == 2
    await world.edit(watching(work, work))
    assert "same gmail source twice" in str(world.engine.catalog.invalid()["job"])
