import pytest

from tests.support.model_server import calls, says
from tests.support.repository import make_repository

pytestmark = pytest.mark.anyio


async def test_a_key_lands_only_the_diff_that_is_shown(agent, model, open_tui, tmp_path):
    repository = make_repository(tmp_path / "app")
    model.script(calls("write_file", path="NEWS", content="as shown\n"), says("Written."))
    agent("ask", "Write.", "--workdir", repository, "--worktree", "--wait")
    news = agent.paths.task_folder(1) / "worktree/NEWS"
    async with open_tui(agent) as person:
        await person.sees("+as shown")
        await person.press("L")
        await person.sees("Land the changes")
        news.write_text("not shown\n")
        await person.press("y")
        await person.sees("has changed since you saw it", "+not shown")
        assert not (repository / "NEWS").exists()

        await person.press("L")
        await person.sees("Land the changes")
        await person.press("y")
        await person.sees("Nothing needs you.")
    assert (repository / "NEWS").read_text() == "not shown\n"
