import pytest

from rota.config.workflow import SCOPES, Where
from tests.support.world import ApiError

WORK = {
    Where.COMMAND: 'command = "true"',
    Where.BUILT_IN: 'prompt = "Go."',
    Where.ACP: 'prompt = "Go."\nagent = "codex"',
    Where.TERMINAL: 'prompt = "Go."\nagent = "codex"\nterminal = true',
    Where.WORKER: 'command = "true"\nrun_on = "far"',
}


def leave_out(monkeypatch, key, where):
    monkeypatch.setitem(SCOPES, key, SCOPES[key]._replace(where=~where))


@pytest.mark.parametrize("left_out", WORK)
def test_a_field_is_refused_exactly_where_it_is_not_declared_to_apply(folder, monkeypatch, left_out):
    leave_out(monkeypatch, "description", left_out)
    tables = [f'[workflow.{where.name}]\n{keys}\ndescription = "x"' for where, keys in WORK.items()]
    config = folder.load("\n".join(['[temporal]\naddress = "127.0.0.1:7233"', *tables]))
    refused = {left_out.name, "WORKER"} if left_out is Where.COMMAND else {left_out.name}
    assert {problem.name for problem in config.problems} == refused
    assert all("description" in problem.message for problem in config.problems)


@pytest.mark.anyio
async def test_a_task_by_hand_refuses_a_field_that_is_not_declared_for_one(world, monkeypatch):
    leave_out(monkeypatch, "description", Where.TASK)
    await world.start("")
    with pytest.raises(ApiError, match="Only a workflow has description and retries"):
        await world.post("/tasks", message="Go.", keys={"description": "x", "retries": 1})
