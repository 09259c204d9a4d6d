import pytest

from rota.core.actors import Actor, Level
from tests.support.model_server import calls, says
from tests.support.world import ApiError

CENT_A_TOKEN_OUT = (0, 10_000)


def allowance(request):
    return request.body["max_tokens"]


def spends_all_it_may(request):
    return calls("list_files").but(output_tokens=min(allowance(request), 40))


async def test_a_run_and_its_replies_share_run_cost_and_the_allowance_shrinks_to_fit(world, model, agent):
    model.script(
        says("Done", output_tokens=30), says("More", output_tokens=50), says("Next", output_tokens=1)
    )
    await world.start(agent("run_cost = 1.00", price=CENT_A_TOKEN_OUT))
    await world.run("job")
    await world.say("job", "And then?")
    refused = await world.say("job", "And then?")
    assert refused["outcome"] == "limited"
    assert "run_cost of $1.00 has $0.20 left" in refused["words"]
    assert (await world.runs())[0]["cost"] == 0.8
    await world.run("job")
    assert [allowance(request) for request in model.requests] == pytest.approx([100, 70, 100], abs=1)


async def test_four_runs_share_the_last_dollar_and_stay_under_it(world, model, agent):
    model.otherwise(spends_all_it_may)
    others = "".join(f'[workflow.{name}]\nprompt = "Go"\nschedule = "@every 1h"\n' for name in "abc")
    await world.start(
        agent(f'schedule = "@every 1h"\n{others}', settings="day_cost = 1.00", price=CENT_A_TOKEN_OUT)
    )
    world.sleep_until("2027-03-01T01:00Z")
    await world.settle()
    assert await world.outcomes() == ["limited"] * 4
    assert 0.68 < (await world.get("/spend"))["cost"] <= 1
    assert world.notices() == ["capped", *["limited"] * 4]
    with pytest.raises(ApiError, match="overall day_cost"):
        await world.trigger("job")
    with pytest.raises(ApiError, match="overall day_cost"):
        await world.say("job", "Go on")


async def test_a_day_cost_skips_the_rest_of_the_day_in_one_record_but_not_the_owners_run(world, model, agent):
    model.otherwise(says("Done", output_tokens=40, cached=50))
    await world.start(agent('schedule = "@every 1h"\nday_cost = 1.00', price=CENT_A_TOKEN_OUT))
    for hour in range(1, 7):
        world.sleep_until(f"2027-03-01T0{hour}:00Z")
        await world.settle()
    assert await world.history() == [("success", 1), ("success", 1), ("limited", 1), ("skipped", 3)]
    owner, world.actor = world.actor, Actor("phone", Level.INVITED)
    with pytest.raises(ApiError, match="only its owner"):
        await world.trigger("job")
    world.actor = owner
    assert (await world.run("job"))["outcome"] == "success"
    world.sleep_until("2027-03-02T00:00Z")
    await world.settle()
    assert (await world.outcomes())[-1] == "success"
    days = (await world.get("/spend"))["days"]
    assert [(day["day"], day["cost"], day["cache_rate"]) for day in days] == [
        ("2027-03-02", 0.4, 0.5),
        ("2027-03-01", 1.2, 0.5),
    ]
    assert "so about $1.00 a day" in str((await world.get("/workflows/job"))["facts"])


async def test_a_locked_keychain_holds_due_times_and_they_run_once_after_unlock(world, model, agent):
    model.script(says("Done"))
    toml = agent('schedule = "0 * * * *"').replace("[model.local]", '[model.local]\nkey = "mine"')
    await world.start(toml)
    await world.post("/keys", name="mine", secret="not-a-real-key")
    await world.post("/passphrase", passphrase="open sesame")
    await world.restart()
    for hour in (1, 2, 3):
        world.sleep_until(f"2027-03-01T0{hour}:00Z")
    world.sleep_until("2027-03-01T03:30Z")
    assert await world.history() == [("queued", 3)]
    assert (await world.job("job"))["state"] == "held"
    assert [need["kind"] for need in await world.get("/needs")] == world.notices() == ["locked"]
    with pytest.raises(ApiError, match="rota unlock"):
        await world.trigger("job")
    await world.post("/unlock", passphrase="open sesame")
    assert (await world.ended(1))["outcome"] == "success"
    assert model.requests[0].headers["authorization"] == "Bearer not-a-real-key"


async def test_a_workflow_that_has_not_run_is_estimated_from_its_cap_and_then_from_others(
    world, model, agent
):
    async def estimate(**keys):
        draft = {"schedule": "daily at 03:00 and 15:00", "prompt": "Go.", **keys}
        return (await world.post("/drafts/preview", keys=draft))["cost"]

    model.script(says("Done", output_tokens=10), says("Done", output_tokens=60))
    await world.start(agent(model.table("other", price=(1, 1)), price=CENT_A_TOKEN_OUT))
    assert (await estimate()).startswith("Not known")
    assert (await estimate(run_cost=2)).startswith("At most $2.00 a run, so at most $4.00 a day.")
    for _ in range(2):
        await world.run("job")
    others = "Going by 2 runs of other workflows on its model, "
    assert (await estimate()).startswith(f"{others}$0.10 to $0.60 a run, so perhaps $0.20 to $1.20 a day.")
    capped = await estimate(run_cost=0.5, day_cost=0.8)
    assert capped.startswith(f"{others}$0.10 to $0.50 a run, so perhaps $0.20 to $0.80 a day.")
    assert (await estimate(model="other")).startswith("Not known")


async def test_repeating_a_task_says_that_its_spend_limit_goes_with_it(world, model, agent):
    model.script(says("Done", output_tokens=10))
    await world.start(agent(price=CENT_A_TOKEN_OUT))
    asked = await world.post("/tasks", message="Tidy", limits={"spend": 0.5})
    await world.get(f"/turns/{asked['turn']}", wait=1)
    saved = await world.post(f"/tasks/{asked['task']}/repeat", keys={"schedule": "@daily"})
    (warning,) = [each for each in saved["advice"] if "The task may cost $0.50, of which $0.10" in each]
    assert warning in [fact["words"] for fact in (await world.get("/workflows/tidy"))["facts"]]


async def test_under_an_overall_cap_a_task_is_refused_at_once_for_a_model_with_no_price(world, model):
    await world.start(f"[settings]\nday_cost = 5\n{model.table(price=None)}")
    with pytest.raises(ApiError, match=r"day_cost in \[settings\] cannot hold.*'local' has no known price"):
        await world.post("/tasks", message="Tidy", keys={"model": "local"})
    assert await world.get("/tasks") == []


async def test_a_spend_limit_is_refused_at_once_for_a_model_with_no_price(world, model, agent):
    model.script(says("Done"))
    await world.start(agent(price=None))
    with pytest.raises(ApiError, match="the model 'local' has no known price"):
        await world.post("/tasks", message="Tidy", limits={"spend": 0.5})
    assert await world.get("/tasks") == []
    await world.run("job")
    with pytest.raises(ApiError, match="the model 'local' has no known price"):
        await world.call("PATCH", "/tasks/1/limits", {"spend": 0.5})
    assert (await world.get("/tasks/1/limits"))["limits"]["spend"] is None
