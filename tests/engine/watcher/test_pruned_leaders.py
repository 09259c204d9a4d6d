"""Pruning a workflow's runs loses nothing that another workflow has yet to follow."""

import json

import pytest

from rota.core.durations import DAY
from rota.engine.runs import history
from tests.engine.watcher.test_edits import poll

FOLLOW = '{ source = "workflow", name = "export" }'


def numbered(more="keep_runs = 1"):
    return f'[workflow.export]\ncommand = "echo made by $ROTA_RUN"\n{more}\n'


def follower(command, more="", key="watch", source=FOLLOW):
    return f"[workflow.job]\n{key} = {source}\ncommand = '{command}'\n{more}\n"


async def test_a_leaders_runs_are_kept_until_a_paused_follower_has_had_them(world):
    copies = world.folder / "copies"
    await world.start(numbered() + follower(f"(cat $ROTA_EVENT; echo) >> {copies}", "max_runs = 1"))
    await poll(world)
    await world.post("/workflows/job/pause")
    for _ in range(4):
        await world.run("export")
    await world.post("/workflows/job/resume")
    await poll(world)
    bodies = [json.loads(line)["body"] for line in copies.read_text().splitlines()]
    assert bodies == [f"made by {run}\n" for run in (1, 2, 3, 4)]
    await world.run("export")
    assert len(await world.runs("export")) == 1


@pytest.mark.parametrize("cause", ["gone for long", "too much"])
async def test_runs_that_could_not_be_kept_for_a_follower_are_on_its_record(world, monkeypatch, cause):
    await world.start(toml := numbered() + follower("true"))
    await poll(world)
    await world.post("/workflows/job/pause")
    if cause == "too much":
        monkeypatch.setattr(history, "MOST_BYTES", 1)
    else:
        await world.edit(numbered())
        world.clock.jump(8 * DAY)
    for _ in range(3):
        await world.run("export")
    monkeypatch.setattr(history, "MOST_BYTES", 1 << 20)
    await world.edit(toml)
    await world.post("/workflows/job/resume")
    for _ in range(2):
        await poll(world)
    assert [run["words"] for run in await world.runs("job")] == [
        "Missed: runs of export were pruned before it had read them (stands for 2 events)",
        "Finished",
    ]
