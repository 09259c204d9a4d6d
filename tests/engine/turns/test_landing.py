"""Land and Discard apply to the diff that was seen."""

import pytest

from tests.engine.turns.test_worktrees import checkout, night, project  # noqa: F401
from tests.support.repository import commit, sh
from tests.support.world import ApiError

# ruff: noqa: F811


@pytest.mark.parametrize("verb", ["land", "discard"])
async def test_work_that_came_after_the_diff_was_read_is_refused_by_name(world, agent, project, night, verb):
    await world.start(agent("worktree = true"))
    await night("echo read > seen")
    seen = (await world.get("/tasks/job/diff"))["version"]
    await night("echo unread > unseen")
    with pytest.raises(ApiError, match=r"changed since you saw it.*Changed since then: unseen\.") as refusal:
        await world.post(f"/tasks/job/{verb}", version=seen)
    assert (refusal.value.status, sh(project, "git log --format=%s")) == (409, "First")

    seen = (await world.get("/tasks/job/diff"))["version"]
    commit(project, "echo later > later")
    await world.restart()
    await world.post(f"/tasks/job/{verb}", version=seen)
    assert (project / "unseen").exists() == (verb == "land")


async def test_commits_that_cancel_out_after_the_diff_was_read_are_not_landed(world, agent, night):
    await world.start(agent("worktree = true"))
    await night("echo read > seen")
    seen = (await world.get("/tasks/job/diff"))["version"]
    await night("echo x > hidden; git add hidden; git commit -qm Hide; rm hidden")
    with pytest.raises(ApiError, match="its commits"):
        await world.post("/tasks/job/land", version=seen)
    assert "in the history that its commits bring: hidden." in (await world.get("/tasks/job/diff"))["words"]


async def test_the_diff_says_that_a_file_in_a_submodules_folder_is_left_out(world, agent, project, night):
    commit(project, "git init -q lib; git -C lib commit -q --allow-empty -m Lib")
    await world.start(agent("worktree = true"))
    await night("echo patched > lib/file")
    assert "nested repositories: lib/." in (await world.get("/tasks/job/diff"))["words"]


async def test_a_page_without_a_diff_discards_only_a_worktree_that_cannot_be_read(
    world, agent, project, checkout, night
):
    await world.start(agent("worktree = true"))
    await night("echo work > work")
    with pytest.raises(ApiError, match="changed since you saw it"):
        await world.post("/tasks/job/discard", version="")
    project.rename(project.with_name("moved"))
    await world.post("/tasks/job/discard", version="")
    assert not checkout.exists()


async def test_the_diff_warns_of_a_file_under_a_filter(world, agent, project, night):
    commit(project, "echo 'private/** filter=git-crypt' > .gitattributes")
    await world.start(agent("worktree = true"))
    await night("mkdir private; echo plain > private/note")
    assert "private/note (filter=git-crypt)" in (await world.get("/tasks/job/diff"))["words"]
    with pytest.raises(ApiError, match=r"Nothing was landed.*private/note"):
        await world.post("/tasks/job/land")
