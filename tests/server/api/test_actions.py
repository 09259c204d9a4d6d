from rota.core.actors import Actor, Level

PHONE = Actor("phone", Level.INVITED)


async def test_an_invited_device_is_offered_only_what_it_may_do_to_a_workflow(world):
    await world.start('[workflow.job]\ncommand = "true"')

    async def offered():
        (workflow,) = await world.get("/workflows")
        return workflow["actions"]

    assert await offered() == ["trigger", "pause", "edit", "rename", "edit_file", "remove"]
    await world.post("/workflows/job/pause")
    assert "resume" in await offered()
    world.actor = PHONE
    assert await offered() == ["trigger"]


async def test_a_run_cannot_be_repeated_once_its_workflow_is_removed(world):
    await world.start('[workflow.job]\ncommand = "true"')
    run = await world.run("job")
    assert run["actions"] == ["trigger"]
    await world.call("DELETE", "/workflows/job")
    assert (await world.get(f"/runs/{run['id']}"))["actions"] == []


async def test_only_the_owner_is_offered_to_fix_a_mistake(world):
    await world.start('[workflow.job]\ncommand = "true"\nschedule = "now and then"')
    assert [need["actions"] for need in await world.get("/needs")] == [["edit_file"]]
    world.actor = PHONE
    assert [need["actions"] for need in await world.get("/needs")] == [[]]
