"""Decisions that share a commit must each see those before it."""

import asyncio

import pytest

from rota.core.outcomes import Trigger
from rota.store import runs, turns
from rota.store.runs import Request
from tests.support.model_server import says

SIX = [f"agent-{number}" for number in range(6)]
WAYS_IN = {
    "a leader": 'watch = { source = "workflow", name = "leader" }',
    "a due time": 'schedule = "@every 5m"',
    "by hand": "",
}


def agents(model, keys, settings="max_agents = 1"):
    tables = "".join(f'[workflow.{name}]\nprompt = "Go."\n{keys}\n' for name in SIX)
    return f"""[settings]\nmodel = "local"\n{settings}\n{model.table(price=(0, 1000))}
[workflow.leader]\ncommand = "true"\n{tables}"""


async def arrive_together(world, way):
    if way == "a leader":
        await asyncio.gather(*(world.post(f"/workflows/{name}/poll") for name in SIX))
        await world.run("leader")
    elif way == "a due time":
        world.clock.advance(300)
    else:
        await asyncio.gather(*map(world.trigger, SIX))


def running(db):
    return sum(run.outcome == "running" and bool(run.task) for run in runs.still_open(db))


@pytest.mark.parametrize("way", ["a leader", "by hand"])
async def test_six_agents_that_arrive_together_take_one_slot_in_turn(world, model, way):
    model.otherwise(says("Done"))
    await world.start(agents(model, WAYS_IN[way]))
    store, at_once = world.engine.store, set()
    store.changed.listen(lambda: at_once.add(running(store.db)))
    await arrive_together(world, way)
    await world.until(lambda db: len(model.requests) == 6 and not runs.still_open(db))
    assert max(at_once) == 1


async def test_six_agents_that_arrive_together_stay_under_the_overall_cap(world, model):
    model.otherwise(
        lambda request: says("Done", output_tokens=min(request.body["max_completion_tokens"], 400))
    )
    await world.start(agents(model, WAYS_IN["a due time"], "max_agents = 6\nday_cost = 1.00"))
    await arrive_together(world, "a due time")
    await world.until(lambda db: not runs.still_open(db) and not turns.still_open(db))
    assert 0.8 <= round(sum(run["cost"] or 0 for run in await world.runs()), 6) <= 1.00


async def test_a_start_that_is_not_committed_gives_its_slot_back(world, model):
    model.otherwise(says("Done"))
    await world.start(agents(model, ""))
    engine = world.engine

    def start_and_fail():
        with engine.store.transaction():
            engine.dispatcher.submit([Request(engine.catalog.find(SIX[0]).id, Trigger.MANUAL, "terminal")])
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        start_and_fail()
    assert (await world.trigger(SIX[1]))["outcome"] == "running"


async def test_a_retry_backs_off_though_the_commit_that_queues_it_decides_other_runs(world):
    await world.start('[workflow.job]\ncommand = "false"\nretries = 1')
    dispatcher, finish = world.engine.dispatcher, world.engine.dispatcher._finish

    def finish_and_decide(*arguments):
        finish(*arguments)
        dispatcher.submit([])

    dispatcher._finish = finish_and_decide
    await world.run("job")
    assert await world.outcomes() == ["failed", "queued"]
