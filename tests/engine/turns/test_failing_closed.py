"""A limit holds whatever is wrong with the config, the server or the price."""

import asyncio
import threading

import pytest

from rota.config import caps
from rota.store import runs
from tests.engine.turns.test_spend import CENT_A_TOKEN_OUT, allowance, spends_all_it_may
from tests.support.model_server import says, stalls
from tests.support.world import ApiError


@pytest.mark.parametrize("at_first_start", [False, True])
async def test_a_cap_added_beside_a_misspelt_key_holds(world, model, agent, at_first_start):
    model.otherwise(spends_all_it_may)
    own_model = 'model = "local"'
    broken = agent(own_model, settings="day_cost = 0.50\nmax_agnets = 2", price=CENT_A_TOKEN_OUT)
    await world.start(broken if at_first_start else agent(own_model, price=CENT_A_TOKEN_OUT))
    await world.edit(broken)
    assert (await world.run("job"))["outcome"] == "limited"
    assert 0 < (await world.get("/spend"))["cost"] <= 0.5


async def test_a_cap_that_cannot_be_read_stops_agents_until_it_is_corrected(world, model, agent):
    model.otherwise(says("Done"))
    await world.start(agent())
    await world.edit(agent(settings='day_cost = "$5"'))
    with pytest.raises(ApiError, match="overall day_cost cannot be read"):
        await world.trigger("job")
    assert "no agent works under it" in str(await world.get("/needs"))
    await world.edit(agent('run_cost = "five"'))
    assert "cannot be read" in (await world.run("job"))["words"]
    assert model.requests == []
    await world.edit(agent("run_cost = 5", settings="day_cost = 5"))
    assert (await world.run("job"))["outcome"] == "success"


async def test_a_server_that_ignores_max_tokens_is_cut_off_within_the_cap(world, model, agent):
    model.script(stalls(*["word "] * 20_000))
    await world.start(agent("run_cost = 0.10"))
    run = await world.run("job")
    assert run["outcome"] == "limited"
    assert f"went past the {allowance(model.requests[0]):,} tokens" in run["words"]
    assert 0.09 < run["cost"] <= 0.10


async def test_strangers_cannot_use_a_model_with_no_price_without_limit(world, model, agent, project):
    model.otherwise(says("Done", input_tokens=1_500_000))  # Twice a run, with its handover.
    feed = project / "feed"
    feed.touch()
    watch = f'watch = {{ source = "command", command = ["cat", "{feed}"] }}\nmax_runs = 1'
    await world.start(agent(watch, price=None, context=None))
    await world.post("/workflows/job/poll")
    feed.write_text("".join(f'{{"id": "{name}"}}\n' for name in "abcd"))
    await world.post("/workflows/job/poll")
    await world.until(lambda db: {run.reason for run in runs.still_open(db)} <= {"day_cost"})
    assert await world.outcomes() == ["success", "success", "queued", "queued"]
    assert (len(model.requests), world.notices()) == (4, ["capped"])
    world.sleep_until("2027-03-02T00:00Z")
    assert (await world.ended(4))["outcome"] == "success"


async def test_other_work_goes_on_while_a_capped_models_price_is_looked_up(world, monkeypatch):
    asked, may_answer = threading.Event(), threading.Event()

    def slow_list(provider, name):
        asked.set()
        assert may_answer.wait(60)
        return real_list(provider, name)

    real_list = caps._ask_the_list
    monkeypatch.setattr(caps, "_ask_the_list", slow_list)
    monkeypatch.setattr(caps, "_listed", {})
    backup = '[workflow.backup]\nschedule = "@every 1h"\ncommand = "true"\n'
    await world.start(backup)
    world.write(f'{backup}[workflow.job]\nprompt = "Go"\nmodel = "openai:unheard-of"\nrun_cost = 1')
    world.sleep_until("2027-03-01T01:00Z")
    await asyncio.to_thread(asked.wait, 60)
    await world.settle()
    assert await world.outcomes("backup") == ["success"]
    may_answer.set()
    await world.engine.refresh()
    assert "has no known price" in str(await world.get("/needs"))
