import pytest

from tests.support.model_server import ModelServer
from tests.support.world import ApiError


async def add(world, name, **keys):
    return await world.post("/workflows", name=name, keys=keys)


async def test_an_added_workflow_has_its_own_file_and_is_armed_at_once(world):
    await world.start("")
    saved = await add(world, "job", schedule="@every 2s", command="true")
    assert saved["file"] == str(world.paths.workflow_files / "job.toml")
    world.clock.advance(2)
    assert len(await world.runs("job")) == 1
    facts = {fact["label"]: fact["words"] for fact in (await world.get("/workflows/job"))["facts"]}
    assert facts["Changed"] == "today 00:00, by you, in a terminal"


async def test_editing_one_key_keeps_comments_and_the_timetables_phase(world):
    text = '# Mine\n[workflow.job]\nschedule = "@every 6h"  # Often\ncommand = "true"\n'
    await world.start(text)
    world.sleep_until("2027-03-01T01:00Z")
    saved = await world.call("PATCH", "/workflows/job", {"set": {"command": "date"}})
    assert world.paths.config_file.read_text() == text.replace("true", "date")
    assert saved["workflow"]["next"] == "2027-03-01T06:00:00+00:00"


async def test_a_file_that_changed_meanwhile_is_not_overwritten(world):
    await world.start('[workflow.job]\ncommand = "true"')
    digest = (await world.get("/workflows/job"))["digest"]
    world.write('[workflow.job]\ncommand = "date"')
    with pytest.raises(ApiError, match="changed"):
        await world.call("PUT", "/workflows/job/file", {"text": "", "digest": digest})
    assert "date" in world.paths.config_file.read_text()


async def test_a_renamed_workflow_keeps_its_history_pause_and_place(world):
    await world.start("")
    await add(world, "old", schedule="@every 6h", command="true")
    await world.run("old")
    world.sleep_until("2027-03-01T01:00Z")
    await world.post("/workflows/old/pause")
    assert (await world.post("/workflows/old/rename", name="new"))["workflow"]["state"] == "paused"
    await world.post("/resume")
    assert (await world.job("new"))["next"] == "2027-03-01T06:00:00+00:00"
    assert await world.outcomes("new") == ["success"]


async def test_removing_a_workflow_stops_its_run_and_keeps_the_record(world):
    await world.start("")
    await add(world, "job", command=world.gate().wait)
    await world.trigger("job")
    assert "This ends run 1" in (await world.call("DELETE", "/workflows/job"))["words"]
    await world.settle()
    assert await world.outcomes("job") == ["cancelled"]
    assert await world.get("/workflows") == []


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("../x", {"command": "true"}),
        ("job", {"command": "true", "schedule": "soon"}),
        ("job", {"command": None}),
    ],
)
async def test_a_bad_definition_is_refused_and_nothing_is_written(world, name, keys):
    await world.start("")
    with pytest.raises(ApiError) as refusal:
        await add(world, name, **keys)
    assert refusal.value.status == 400
    assert list(world.folder.rglob("*.toml")) == [world.paths.config_file]


async def test_a_key_from_the_clients_shell_chooses_the_model_and_is_not_stored(world):
    await world.start("")
    assert "No model is connected" in (await add(world, "early", prompt="Hello"))["advice"][0]
    await world.post("/environment", variables={"ANTHROPIC_API_KEY": "not-a-real-key", "PATH": "/nowhere"})
    assert (await add(world, "job", prompt="Hello"))["advice"] == []
    assert (await world.get("/workflows/job"))["keys"]["model"].startswith("anthropic:")
    assert world.engine.resolver.environment["PATH"] != "/nowhere"
    assert not any(b"not-a-real" in file.read_bytes() for file in world.folder.rglob("*") if file.is_file())


async def test_a_local_servers_address_is_enough_to_name_a_model(world):
    await world.start("")
    with ModelServer() as model:
        await add(world, "one", prompt="Hello", model=model.url)
        await add(world, "two", prompt="Hello", model=f"{model.url}/v1/")
    ((name, table),) = world.engine.catalog.config.models.items()
    assert (name, table.name, table.base_url) == ("local", "scripted", f"{model.url}/v1")
    with pytest.raises(ApiError, match="Start the server"):
        await add(world, "three", prompt="Hello", model=model.url)
