"""What one version of Rota stored or sent is read by another, which has a field more or a field fewer."""

import sqlite3
import sys
from contextlib import closing

import pytest
from msgspec import inspect, msgpack, structs, to_builtins

from rota.config.tables import McpTable, ModelTable, Settings
from rota.config.workflow import TurnLimits, WorkflowConfig
from rota.core.protocol.spec import Price
from rota.engine.integrity import unreadable_records
from rota.engine.runs.outgoing import OutboxDetails
from rota.execution.messages import Order, Spawn, Tables, ToWorker
from tests.support.counter import STAND_IN, Counter
from tests.support.model_server import says


def structs_in(*shapes):
    found, left = set(), list(inspect.multi_type_info(shapes))
    while left:
        match left.pop():
            case inspect.StructType(cls=cls, fields=fields) if cls not in found:
                found.add(cls)
                left += [field.type for field in fields]
            case inspect.Metadata(type=inner) | inspect.CollectionType(item_type=inner):
                left.append(inner)
            case inspect.DictType(value_type=inner):
                left.append(inner)
            case inspect.UnionType(types=inners) | inspect.TupleType(item_types=inners):
                left += inners
    return found


def test_nothing_stored_or_sent_refuses_a_field_that_it_does_not_know():
    found = structs_in(WorkflowConfig, OutboxDetails, ToWorker)
    assert {TurnLimits, Price, Settings} < found
    assert "github" in {each.__struct_config__.tag for each in found}
    assert [each for each in found if each.__struct_config__.forbid_unknown_fields] == []


def test_a_new_workflow_field_has_a_default_for_what_was_stored_without_it():
    assert [field.name for field in structs.fields(WorkflowConfig) if field.required] == []


def test_a_worker_reads_an_order_with_a_field_more_and_a_field_fewer():
    model = ModelTable(base_url="http://127.0.0.1:1", name="m", price=Price(1, 2))
    workflow = WorkflowConfig(command="true", limits=TurnLimits(tokens=9))
    order = Order(
        Tables(Settings(), {"m": model}, {"t": McpTable(command="t")}),
        Spawn(1, None, workflow, "true", tty=False, errors_apart=False, variables={}, files={}),
    )
    sent = to_builtins(order)
    tables, its_workflow = sent["tables"], sent["work"]["workflow"]
    its_model = tables["models"]["m"]
    for each in (
        its_workflow,
        its_workflow["limits"],
        tables["settings"],
        tables["mcp"]["t"],
        its_model,
        its_model["price"],
    ):
        each["colour"] = "red"
    del tables["settings"]["max_agents"]
    assert msgpack.decode(msgpack.encode(sent), type=ToWorker) == order


@pytest.mark.anyio
async def test_a_task_and_its_review_go_on_after_fields_that_they_stored_were_removed(
    world, model, monkeypatch
):
    monkeypatch.setitem(sys.modules, *STAND_IN)
    model.script(says("First."), says("Second."))
    with Counter() as counter:
        counter.offer()
        await world.start(f"""
            [settings]
            model = "local"
            [workflow.review]
            watch = {counter.table()}
            then = "review"
            prompt = "Review it."
            limits = {{ tool_calls = 7 }}
            {model.table(price=(3, 15))}
        """)
        await world.post("/workflows/review/poll")
        await world.until(lambda db: db.execute("SELECT 1 FROM deliveries WHERE kind = 'letter'").fetchone())
        await world.settle()
        outbox = await world.get("/outbox")
        await world.stop()
        with closing(sqlite3.connect(world.paths.database)) as db, db:
            for change in (
                "tasks SET keys = json_set(keys, '$.old', 1, '$.limits.old', 1, '$.watch[0].old', 1)",
                "events SET source = json_set(source, '$.old', 1)",
                "watches SET settings = json_set(settings, '$.old', 1)",
                "deliveries SET details = json_set(details, '$.table.old', 1) WHERE kind = 'letter'",
            ):
                assert db.execute(f"UPDATE {change}").rowcount
        assert unreadable_records(world.paths.database) == []
        await world.start()
        assert await world.get("/outbox") == outbox != []
        assert (await world.say(1, "And again."))["outcome"] == "success"


@pytest.mark.parametrize(
    ("toml", "key"),
    [
        ('[workflow.x]\nprompt = "Go."\ncolour = 1', "colour"),
        ('[workflow.x]\nprompt = "Go."\nlimits = { tokens = 9, colour = 1 }', "limits"),
        ('[workflow.x]\nprompt = "Go."\nwatch = { source = "git", repo = "/a", colour = 1 }', "colour"),
        (
            '[model.x]\nbase_url = "http://a"\nname = "m"\nprice = { input = 1, output = 1, colour = 1 }',
            "price",
        ),
    ],
)
def test_a_file_still_may_not_have_an_unknown_key(folder, toml, key):
    (problem,) = folder.load(toml).problems
    assert f"key {key!r}" in problem.message
