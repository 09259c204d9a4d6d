import pytest

from tests.support.world import ApiError

MODELS = """
[model.priced]
base_url = "http://127.0.0.1:1/v1"
name = "a"
context = 32000
price = { input = 3.0, output = 15.0 }

[model.unpriced]
base_url = "http://127.0.0.1:1/v1"
name = "b"
context = 32000
"""


async def preview(world, name="", **keys):
    return await world.post("/drafts/preview", name=name, keys=keys)


async def test_each_mistake_is_placed_and_a_good_timing_is_previewed_meanwhile(world):
    await world.start('[workflow.taken]\ncommand = "true"')
    watch = [{"source": "git", "repo": "/srv/a"}, {"source": "gitea", "repo": "acme/app"}]
    shown = await preview(
        world, "taken", schedule="daily at 9", timezone="Asia/Tokyo", prompt="", watch=watch
    )
    assert [fault["at"] for fault in shown["faults"]] == [["name"], ["watch", "1", "url"]]
    assert (shown["zone"], len(shown["times"]), shown["toml"]) == ("Asia/Tokyo", 5, "")
    assert shown["times"][0].endswith("09:00")
    assert (await preview(world, command="taken"))["name"] == "taken-2"


async def test_a_cap_is_proposed_only_where_it_would_hold(world):
    await world.start(MODELS)
    assert (await preview(world, prompt="Hi", model="priced", run_cost=7.5))["cap"]["day_cost"] == 8
    for keys in ({"model": "unpriced"}, {"agent": "codex"}):
        shown = await preview(world, prompt="Hi", **keys)
        assert (shown["faults"], shown["cap"]) == ([], None)
        assert "No cap can hold" in shown["cost"]


async def test_a_refused_workflow_leaves_none_of_its_tables_behind(world):
    await world.start("")
    keys, tables = {"command": "true", "send_to": ["phone"]}, {"channel": {"phone": {"key": "phone"}}}
    shown = await world.post("/drafts/preview", keys=keys, tables=tables)
    assert [key["name"] for key in shown["missing_keys"]] == ["phone"]
    with pytest.raises(ApiError, match="retries"):
        await world.post("/workflows", name="job", keys=keys | {"retries": -1}, tables=tables)
    assert not list(world.engine.paths.workflow_files.glob("*"))


async def test_a_change_to_an_older_file_is_refused(world):
    await world.start('[workflow.job]\ncommand = "true"')
    digest = (await world.get("/workflows/job"))["digest"]
    await world.call("PATCH", "/workflows/job", {"set": {"retries": 1}, "digest": digest})
    with pytest.raises(ApiError, match="changed meanwhile"):
        await world.call("PATCH", "/workflows/job", {"set": {"retries": 2}, "digest": digest})
