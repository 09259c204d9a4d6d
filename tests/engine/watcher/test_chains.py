"""What a workflow gets from the one that it follows."""

import json

import pytest

from rota.system.process import logs
from tests.engine.watcher.test_edits import poll
from tests.engine.watcher.test_pruned_leaders import FOLLOW, follower, numbered
from tests.sandbox.trials import require_sandbox
from tests.support.model_server import calls, says

CSV = "id,total\n" + "".join(f"{number},{number * 7}\n" for number in range(20_000))


@pytest.fixture
def export(world):
    (world.folder / "csv").write_text(CSV)
    return f'[workflow.export]\ncommand = "echo Connecting >&2; cat {world.folder}/csv; echo Careful >&2"\n'


async def follow_one_run(world, toml):
    await world.start(toml)
    await poll(world)
    await world.run("export")
    await poll(world)


async def test_an_agent_sees_where_a_long_csv_is_cut_and_can_read_all_of_it(world, model, export):
    require_sandbox()
    model.script(
        calls("shell", command='wc -l < "$ROTA_IN/stdout"; chmod +w "$ROTA_IN/stdout"'),
        calls("read_file", path="$ROTA_IN/stdout", line=10_002),
        calls("write_file", path="$ROTA_IN/stdout", content="x"),
        says("Summed."),
    )
    keys = f'watch = {FOLLOW}\nprompt = "Sum it."\nmodel = "local"'
    await follow_one_run(world, f"{model.table(price=(3, 15))}\n{export}[workflow.job]\n{keys}")
    assert await world.outcomes("job") == ["success"]

    asked, counted, read, written = (each.body["messages"][-1]["content"] for each in model.requests[:4])
    rows = asked[asked.index("id,total") : asked.index("19999,139993")].splitlines()
    [mark] = set(rows).difference(CSV.splitlines())
    assert "left out here. $ROTA_IN/stdout has all 20,001 lines" in mark
    assert "Careful" not in asked
    assert "20001" in counted
    assert "Read-only" in counted
    assert "10000,70000" in read
    assert "outside the task's folder" in written
    assert not list(world.paths.state.glob("tasks/*/in"))


async def test_a_command_gets_the_whole_output_and_the_leaders_log_keeps_its_errors(world, export):
    await follow_one_run(world, export + follower('cat "$ROTA_IN/stdout"'))
    assert await world.get("/workflows/job/output") == CSV
    assert "Careful" in await world.get("/workflows/export/output")
    assert not list(world.paths.scratch.iterdir())


async def test_a_failure_is_followed_with_its_errors(world):
    leader = '[workflow.export]\ncommand = "echo half; echo Disk full >&2; exit 1"\n'
    source = FOLLOW.replace(" }", ', on = "failure" }')
    await follow_one_run(world, leader + follower("cat $ROTA_IN/stdout $ROTA_EVENT", source=source))
    stdout, event = (await world.get("/workflows/job/output")).splitlines()
    assert (stdout, "Disk full" in json.loads(event)["body"]) == ("half", True)


async def test_output_too_large_to_keep_says_where_it_is_cut(world, export, monkeypatch):
    monkeypatch.setattr(logs, "LARGEST", 1000)
    await follow_one_run(world, export + follower('cat "$ROTA_IN/stdout"'))
    head, tail = (await world.get("/workflows/job/output")).split(
        f"\n[rota] Left out {len(CSV) - 1000 - 65_536:,} bytes here.\n"
    )
    assert (head, tail) == (CSV[:1000], CSV[-65_536:])


async def test_a_digest_has_each_of_its_leaders_outputs(world):
    await world.start(numbered() + follower("cat $ROTA_IN/*/stdout", key="gather"))
    await poll(world)
    for _ in range(3):
        await world.run("export")
    await world.run("job")
    assert await world.get("/workflows/job/output") == "made by 1\nmade by 2\nmade by 3\n"
    await world.run("export")
    assert len(list(world.paths.run_logs.glob("*/*.stdout"))) == 1


async def test_an_agent_can_read_the_gathered_items_that_are_too_many_to_attach(world, feed, model):
    model.script(calls("read_file", path="$ROTA_IN/gathered.jsonl"), says("Read."))
    keys = f'gather = {feed.table()}\nprompt = "Sum up."\nmodel = "local"'
    await feed.start(f"{model.table()}\n[workflow.job]\n{keys}")
    feed.show(*({"id": number, "body": f"Body of {number}."} for number in range(150)))
    await world.run("job")
    assert "$ROTA_IN/gathered.jsonl" in model.requests[0].text
    assert ["Body of 0." in each.text for each in model.requests[:2]] == [False, True]
