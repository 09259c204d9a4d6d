import asyncio

import pytest

from rota.server.views.task_facts import undo_version
from rota.store import tasks
from tests.support.model_server import calls, says
from tests.support.repository import commit, sh
from tests.support.world import ApiError


@pytest.fixture
def writes(world, model):
    async def run(*paths):
        model.script(*(calls("write_file", path=path, content="agent\n") for path in paths), says("Done."))
        assert (await world.run("job"))["outcome"] == "success"

    return run


@pytest.fixture
def repository(project):
    sh(project, "git init -b main; git config user.name Person; git config user.email person@example.org")
    commit(project, ":")
    return project


async def test_a_turn_is_not_half_undone_when_the_person_edited_one_of_its_files(
    world, agent, project, writes
):
    await world.start(agent())
    await writes("notes.txt", "new.txt")
    (project / "notes.txt").write_text("mine\n")
    with pytest.raises(ApiError, match=r"Nothing was undone, because notes\.txt has changed"):
        await world.post("/tasks/job/undo", all=True)
    assert sh(project, "cat notes.txt new.txt") == "mine\nagent"

    (project / "notes.txt").write_text("agent\n")
    await world.post("/tasks/job/undo", all=True)
    assert sh(project, "cat *") == "Buy milk."


async def test_a_double_press_undoes_one_write(world, agent, project, writes):
    await world.start(agent())
    await writes("first", "second")
    version = undo_version(world.engine.store.db, tasks.existing(world.engine.store.db, 1))
    presses = [world.post("/tasks/job/undo", version=version) for _ in range(2)]
    done, refused = await asyncio.gather(*presses, return_exceptions=True)
    assert done["words"] == "Undid what it wrote to second."
    assert "would now take back a write to first" in str(refused)
    assert sh(project, "ls") == "first\nnotes.txt"


@pytest.mark.parametrize("verb", ["land", "discard"])
async def test_undo_stops_at_a_land_or_a_discard(world, agent, repository, writes, verb):
    await world.start(agent("worktree = true"))
    await writes("settled")
    await world.post(f"/tasks/job/{verb}")
    await writes("later")
    await world.post("/tasks/job/undo")
    with pytest.raises(ApiError, match="Undo stops at a Land"):
        await world.post("/tasks/job/undo")
    assert (await world.get("/tasks/job/diff"))["files"] == []


async def test_undo_stops_where_the_work_was_merged_by_hand(world, agent, repository, writes):
    await world.start(agent("worktree = true"))
    await writes("merged")
    commit(repository, "echo agent > merged")
    await writes()
    with pytest.raises(ApiError, match="no write left"):
        await world.post("/tasks/job/undo")
    assert await world.get("/needs") == []
