import asyncio

import pytest

from rota.core.actors import Actor, Level
from rota.core.protocol.entries import Change
from rota.store import entries, turns
from tests.support.model_server import calls, fails, held, says
from tests.support.world import ApiError


async def ask(world, message, **body):
    said = await world.post("/tasks", message=message, **body)
    return await world.get(f"/turns/{said['turn']}", wait=1)


def write(path, content):
    return calls("write_file", path=path, content=content)


async def test_a_task_begun_by_hand_can_be_repeated_archived_and_deleted(world, model, agent, project):
    model.script(says("Milk"), says("Oat"), says("Still milk"))
    await world.start(agent())
    assert (await ask(world, "What is on my list?", keys={"workdir": str(project)}))["outcome"] == "success"
    await world.say(1, "Which kind?")
    saved = await world.post("/tasks/1/repeat", keys={"schedule": "every day at 9am"})
    name = saved["workflow"]["name"]
    keys = (await world.get(f"/workflows/{name}"))["keys"]
    assert keys == {"schedule": "every day at 9am", "workdir": str(project), "prompt": "What is on my list?"}
    world.sleep_until("2027-03-01T09:00Z")
    assert (await world.ended(1))["task"] == 1
    assert "Oat" in model.requests[2].text
    latest = await world.get("/tasks/1")
    (conversation,) = (await world.get("/tasks/1", before=latest["earlier"]))["chapters"]
    assert [line["speaker"] for line in conversation["lines"]] == ["you", "local", "you", "local"]

    await world.post("/tasks/1/archive")
    assert await world.get("/tasks") == []
    await world.post("/tasks/1/unarchive")
    assert (len(await world.get("/tasks")), (await world.job(name))["state"]) == (1, "paused")
    await world.call("DELETE", "/tasks/1")
    assert [job["name"] for job in await world.get("/workflows")] == ["job"]
    assert not world.paths.task_folder(1).exists()
    assert (await world.get("/spend"))["days"][0]["requests"] > 0


async def test_a_persons_turn_is_never_replaced_and_its_task_skips_the_time(world, model, agent):
    slow = held(says("Here"))
    model.script(says("Done"), slow)
    await world.start(agent('schedule = "@every 1m"\non_overlap = "replace"'))
    await world.run("job")
    said = await world.post("/tasks/job/say", message="One more thing")
    await asyncio.to_thread(model.wait_for_requests, 2)
    world.clock.advance(60)
    with pytest.raises(ApiError, match="is at work"):
        await world.say("job", "And another")
    slow.release()
    assert (await world.get(f"/turns/{said['turn']}", wait=1))["outcome"] == "success"
    assert "busy with your message" in (await world.runs())[1]["words"]


async def test_each_of_a_tasks_limits_stops_a_turn_and_outlives_a_restart(world, model, agent):
    model.otherwise(lambda request: write(f"{len(model.requests)}.txt", "x"))
    await world.start(agent())
    assert "limit of 2 tool calls" in (await ask(world, "Go", limits={"tool_calls": 2}))["words"]
    assert (await world.get("/tasks/1"))["task"]["totals"]["changed_files"] == 2
    await world.call("PATCH", "/tasks/1/limits", {"tool_calls": 0, "actions": 1})
    await world.restart()
    assert "limit of 1 action" in (await world.say(1, "Go"))["words"]
    await world.call("PATCH", "/tasks/1/limits", {"actions": None, "tokens": 200})
    assert "limit of 200 tokens" in (await world.say(1, "Go"))["words"]
    await world.call("PATCH", "/tasks/1/limits", {"tokens": 0, "spend": 0.001})
    assert "spend limit" in (await world.say(1, "Go"))["words"]

    await world.call("PATCH", "/tasks/1/limits", {"spend": 0, "time": "5m"})
    model.otherwise(held(says("Too late")))
    said = await world.post("/tasks/1/say", message="Go")
    await world.clock.until_alarm_in(300)
    world.clock.advance(300)
    assert "time limit" in (await world.get(f"/turns/{said['turn']}", wait=1))["words"]

    world.actor = Actor("phone", Level.INVITED)
    await world.call("PATCH", "/tasks/1/limits", {"time": "1m", "actions": 5})
    with pytest.raises(ApiError, match="Only the owner"):
        await world.call("PATCH", "/tasks/1/limits", {"time": "2m"})


async def test_the_home_folder_is_refused_as_a_workdir_by_that_name(world, agent):
    await world.start(agent())
    with pytest.raises(ApiError, match="which is your home folder"):
        await world.post("/tasks", message="Go", keys={"workdir": "~"})


@pytest.mark.parametrize(
    "body",
    [
        {"message": " "},
        {"message": "Go", "limits": {"spend": -1}},
        {"message": "Go", "limits": {"tokns": 1}},
        {"message": "Go", "keys": {"schedule": "@daily"}},
        {"message": "Go", "keys": {"workdir": "/"}},
        {"message": "Go", "keys": {"model": "nowhere"}},
    ],
)
async def test_a_bad_ask_leaves_no_task_behind(world, agent, body):
    await world.start(agent())
    with pytest.raises(ApiError) as refusal:
        await world.post("/tasks", **body)
    assert refusal.value.status == 400
    assert await world.get("/tasks") == []


async def test_a_reply_says_that_it_brings_a_task_back_from_the_archive(world, model, agent):
    model.otherwise(says("Milk"))
    await world.start(agent())
    await world.run("job")
    await world.post("/tasks/job/archive")
    assert "back from the archive" in (await world.post("/tasks/job/say", message="More"))["words"]
    assert len(await world.get("/tasks")) == 1


async def test_writes_can_be_undone_the_agent_is_told_and_totals_equal_a_rebuild(
    world, model, agent, project
):
    model.script(
        write("notes.txt", "Buy tea.\n"),
        write("new.txt", "1"),
        write("new.txt", "2"),
        says("Done"),
        says("Oh"),
    )
    await world.start(agent())
    await world.run("job")
    assert (await world.post("/tasks/job/undo"))["words"] == "Undid what it wrote to new.txt."
    assert (project / "new.txt").read_text() == "1"
    await world.post("/tasks/job/undo", all=True)
    assert {file.name: file.read_text() for file in project.iterdir()} == {"notes.txt": "Buy milk.\n"}
    await world.say("job", "I took that back")
    assert "undid your last write" in model.requests[-1].text

    db, totals = world.engine.store.db, (await world.get("/tasks/job"))["task"]["totals"]
    written = {each.path for each in entries.window(db, 1) if isinstance(each, Change)}
    charged = db.execute("SELECT sum(input_tokens), sum(output_tokens), sum(cost) FROM ledger").fetchone()
    assert (totals["changed_files"], totals["turns"]) == (len(written), len(turns.of_run(db, 1, 1))) == (2, 2)
    assert (totals["input_tokens"], totals["output_tokens"], totals["cost"]) == pytest.approx(charged)


async def test_only_tell_person_decides_that_a_run_has_something_to_say(world, model, agent):
    model.script(
        says("URGENT: tell_person, notify!"), calls("tell_person", message="Look"), says("Nothing to report")
    )
    await world.start(agent('notify = "run_says"'))
    await world.run("job")
    assert world.notices() == []
    await world.run("job")
    assert world.notices() == ["says"]


async def test_a_handover_starts_the_next_run_but_never_hides_the_persons_reply(world, model, agent):
    def long(word):
        return says(f"{word} " * 4000, output_tokens=9000)

    model.script(long("monday"), says("NOTE-ONE"), says("small-tuesday"), says("small-wednesday"))
    await world.start(agent())
    for _ in range(3):
        await world.run("job")
    assert ["monday" in request.text for request in model.requests] == [False, True, False, False]
    assert all(word in model.requests[3].text for word in ("NOTE-ONE", "small-tuesday"))

    model.script(long("thursday"), says("NOTE-TWO"), says("an-answer"))
    model.otherwise(fails(400))  # So the reply gets no handover of its own.
    await world.run("job")
    await world.say("job", "my-reply")
    assert "thursday" in model.requests[6].text
    assert "NOTE-TWO" not in model.requests[6].text
    await world.run("job")
    assert "my-reply" in model.requests[-1].text
