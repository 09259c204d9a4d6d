import pytest

from tests.support.world import ApiError

THREE = """
[workflow.one]
schedule = "@every 10s"
command = "true"
[workflow.two]
shedule = "@every 10s"
command = "true"
[workflow.three]
schedule = "@every 10s"
command = "true"
"""


async def test_one_invalid_workflow_of_three_costs_only_itself(world):
    await world.start(THREE)
    world.clock.advance(10)
    await world.settle()
    assert sorted(run["workflow"] for run in await world.runs()) == ["one", "three"]
    two = await world.job("two")
    assert two["state"] == "invalid"
    assert two["error"].startswith(f"{world.paths.config_file}:6: ")
    assert "Did you mean 'schedule'?" in two["error"]
    assert [(need["kind"], need["workflow"]) for need in await world.get("/needs")] == [("invalid", "two")]
    await world.engine.reload()
    assert world.notices() == ["invalid"]


async def test_after_a_syntax_error_and_a_restart_workflows_go_on_as_they_were(world):
    await world.start(THREE.replace("shedule", "schedule"))
    world.write(THREE + "[oops")
    await world.restart()
    world.clock.advance(10)
    await world.settle()
    assert await world.outcomes() == ["success"] * 3
    assert "goes on as it last was" in (await world.job("one"))["error"]
    assert world.notices() == ["invalid"]


async def test_a_changed_file_is_noticed_at_the_next_tick(world):
    await world.start("")
    world.write('[workflow.new]\ncommand = "true"', "new.toml")
    world.tick()
    assert (await world.job("new"))["state"] == "manual"


async def test_a_queued_run_of_a_vanished_workflow_is_cancelled_after_a_minute(world):
    await world.start('[workflow.job]\ncommand = "false"\nretries = 1')
    await world.run("job")
    await world.edit("")
    world.clock.advance(55)
    assert await world.outcomes("job") == ["failed", "queued"]
    world.clock.advance(10)
    assert "removed" in (await world.ended(2))["words"]


async def test_a_mistyped_name_suggests_the_nearest(world):
    await world.start(THREE)
    with pytest.raises(ApiError, match="Did you mean 'three'") as refusal:
        await world.trigger("thre")
    assert refusal.value.status == 404


async def test_a_judge_that_cannot_be_used_does_not_hide_that_the_helper_needs_the_keychain(world):
    await world.start("""
        [model.local]
        base_url = "http://127.0.0.1:9/v1"
        name = "open"
        [model.keyed]
        base_url = "http://127.0.0.1:9/v1"
        name = "keyed"
        key = "work"
        [workflow.job]
        prompt = "Hello."
        model = "local"
        judge = "anthropic:no-key-for-it"
        helper = "keyed"
    """)
    await world.post("/keys", name="work", secret="the-work-secret")
    await world.engine.keychain.set_passphrase("open sesame")
    await world.restart()
    assert (await world.job("job"))["state"] == "held"
