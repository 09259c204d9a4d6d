import pytest

from tests.support.model_server import calls, fails, says

TOO_MUCH = calls("list_files") + calls("list_files")


@pytest.mark.parametrize(
    ("notify", "told"),
    [
        ("never", []),
        ("needs_you", ["limited", "limited"]),
        ("always", ["limited", "limited", "ran", "limited"]),
    ],
)
async def test_runs_that_stop_at_a_limit_are_told_once_until_one_succeeds(world, model, agent, notify, told):
    model.script(TOO_MUCH, TOO_MUCH, says("Done"), TOO_MUCH)
    await world.start(agent(f'limits = {{ tool_calls = 1 }}\nnotify = "{notify}"'))
    outcomes = [(await world.run("job"))["outcome"] for _ in range(4)]
    assert (outcomes, world.notices()) == (["limited", "limited", "success", "limited"], told)


async def test_stopping_the_daemon_is_no_news(world):
    await world.start('[workflow.job]\ncommand = "echo begun; sleep 600"')
    await world.until_printed((await world.trigger("job"))["id"], "begun")
    await world.restart()
    assert (await world.outcomes(), world.notices()) == (["interrupted"], [])


async def test_a_task_asked_by_hand_tells_how_it_ended_only_if_asked_to(world, model, agent):
    model.script(says("Done"), says("Done"), fails(400), TOO_MUCH)
    await world.start(agent())
    for notify in ("needs_you", "always", "always", "always"):
        asked = await world.post("/tasks", message="Go", keys={"notify": notify}, limits={"tool_calls": 1})
        await world.get(f"/turns/{asked['turn']}", wait=1)
    assert world.notices() == ["ran", "failed", "limited"]
