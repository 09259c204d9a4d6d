"""After a restore, nothing that was done since the backup is done again without a yes."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from rota.core.errors import Invalid
from rota.engine.restoring import restore
from rota.store import devices
from tests.support.counter import STAND_IN, Counter
from tests.support.model_server import calls, says

pytestmark = pytest.mark.anyio


async def back_up(world):
    await world.call("POST", "/backup", {"path": str(backup := world.folder / "monday.db")})
    return backup


async def go_back_to(world, backup, *, lose_the_database=False):
    await world.stop()
    if lose_the_database:
        world.paths.database.write_bytes(b"\xa5" * 8192)
    done = await restore(world.paths, backup, world.clock)
    await world.start()
    return done


def execute(database, statement):
    with closing(sqlite3.connect(database)) as db, db:
        db.execute(statement)


def spoil_a_page(backup):
    with backup.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xa5" * 4096)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "There is no file"),
        (lambda file: (file.unlink(), os.mkfifo(file)), "is not a file"),
        (lambda file: file.write_bytes(b""), "is empty"),
        (lambda file: file.write_text('{"type": "run"}\n'), "is not a database"),
        (lambda file: os.truncate(file, 20_000), "is damaged"),
        (spoil_a_page, "is damaged"),
        (lambda file: (file.unlink(), execute(file, "CREATE TABLE runs (id)")), "not Rota's"),
        (lambda file: execute(file, "PRAGMA user_version = 999"), "newer Rota"),
    ],
)
async def test_a_file_that_is_no_backup_is_refused_and_nothing_changes(world, spoil, cause):
    await world.start("")
    spoil(backup := await back_up(world))
    await world.stop()
    before = world.paths.database.read_bytes(), sorted(world.paths.state.iterdir())
    with pytest.raises(Invalid, match=cause):
        await restore(world.paths, backup, world.clock)
    assert (world.paths.database.read_bytes(), sorted(world.paths.state.iterdir())) == before


async def test_every_device_passkey_and_worker_is_signed_out(world):
    await world.start("")
    with world.engine.store.transaction() as db:
        passkey = devices.add_passkey(db, "phone", "rota.example.com", "id", b"key", 0, world.clock.now())
        for kind in devices.DeviceKind:
            devices.create(db, kind, kind, kind, world.clock.now(), proof=None, passkey=passkey, queue=None)
    await go_back_to(world, await back_up(world))
    db = world.engine.store.db
    assert (devices.seen(db, 0), devices.passkeys(db)) == ([], [])


async def test_events_since_the_backup_wait_for_a_yes_and_later_ones_run(world):
    feed, gate = world.folder / "feed", world.gate()

    async def poll(*items, workflow="job"):
        feed.write_text("".join(f"{json.dumps({'id': item})}\n" for item in items))
        await world.post(f"/workflows/{workflow}/poll")

    watch = f'watch = {{ source = "command", command = ["cat", "{feed}"], existing = true }}'
    feed.touch()
    await world.start(f'[workflow.job]\n{watch}\ncommand = "{gate.wait}"\nmax_runs = 1')
    await poll("going", "queued")
    backup = await back_up(world)
    await poll("going", "queued", "since")
    for _ in range(3):
        gate.open()
    await world.edit(f'[workflow.newer]\n{watch}\ncommand = "true"', "newer.toml")
    await poll("going", "queued", "since", workflow="newer")
    await world.settle()

    await go_back_to(world, backup)
    for workflow in ("job", "newer"):
        await world.post(f"/workflows/{workflow}/poll")
    needs = await world.get("/needs")
    assert sorted((need["workflow"], need["detail"]) for need in needs) == [
        ("job", "going\nqueued"),
        ("job", "since"),
        ("newer", "going\nqueued\nsince"),
    ]
    assert all("may have been handled since the backup" in need["words"] for need in needs)
    assert await world.outcomes() == ["interrupted"] * 2

    await poll("going", "queued", "since", "later")
    await world.post(f"/needs/{next(need['id'] for need in needs if need['detail'] == 'since')}/allow")
    gate.open(), gate.open()
    await world.settle()
    assert [run["subject"] for run in await world.runs("job") if run["outcome"] == "success"] == [
        "later",
        "since",
    ]


async def test_due_times_are_not_caught_up_again_and_a_pause_since_holds(world):
    timed = 'schedule = "@every 1h"\ncatch_up = true\ncommand = "true"'
    await world.start(f"[workflow.job]\n{timed}\n[workflow.paused]\n{timed}")
    backup = await back_up(world)
    await world.post("/workflows/paused/pause")

    async def an_hour_passes():
        world.clock.jump(3600)
        world.tick()
        await world.settle()

    for _ in range(3):
        await an_hour_passes()
    await go_back_to(world, backup)
    await an_hour_passes()
    assert await world.history() == [("skipped", 3), ("success", 1)]
    skipped = (await world.runs())[0]
    assert (skipped["id"], "a backup was restored" in skipped["words"]) == (4, True)


async def test_a_review_that_was_posted_since_is_not_posted_again(world, monkeypatch):
    monkeypatch.setitem(sys.modules, *STAND_IN)
    with Counter() as counter:
        counter.offer()
        await world.start(
            f'[workflow.job]\nwatch = {counter.table()}\nthen = "review"\ncommand = "echo Fine."'
        )
        await world.post("/workflows/job/poll")
        await world.settle()
        backup = await back_up(world)
        execute(backup, "UPDATE deliveries SET state = 'pending'")
        ref = (await world.get("/outbox"))[0]["ref"]
        await world.post(f"/outbox/{ref}/post")

        await go_back_to(world, backup)
        states = world.engine.store.db.execute("SELECT kind, state FROM deliveries ORDER BY id").fetchall()
        assert states == [("letter", "held"), ("notice", "dropped")]
        assert (await world.post(f"/outbox/{ref}/post"))["state"] == "posted"
        assert len(counter.posted) == 1


async def test_an_answered_question_is_not_asked_again_and_spend_and_folders_are_kept(world, model):
    tally = world.folder / "tally"
    model.script(calls("shell", command=f"echo once >> {tally}", outside_sandbox=True), *[says("Done.")] * 4)
    settings = f'[settings]\nmodel = "local"\nday_cost = 5\n{model.table(price=(3, 15))}'
    await world.start(f'{settings}\n[workflow.job]\nprompt = "Count."')
    run = await world.trigger("job")
    question = await world.question()
    backup = await back_up(world)
    await world.post(f"/needs/{question['id']}/allow")
    await world.ended(run["id"])
    later = await world.post("/tasks", message="And you?")
    await world.get(f"/turns/{later['turn']}", wait=1)
    (world.paths.task_work(later["task"]) / "notes").write_text("Mine.")
    spent = (await world.get("/overview"))["spent_today"]

    done = await go_back_to(world, backup)
    assert (await world.get("/needs"), await world.outcomes()) == ([], ["interrupted"])
    assert (await world.get("/overview"))["spent_today"] == spent > 0
    assert (done.kept / f"tasks/{later['task']}/work/notes").read_text() == "Mine."
    assert (await world.run("job"))["outcome"] == "success"
    assert "may or may not have run" in str(model.requests[-1])
    assert tally.read_text() == "once\n"

    await go_back_to(world, backup, lose_the_database=True)
    assert world.engine.budget.reached(0, None) == "total_cost"


async def test_a_task_s_number_is_not_given_out_again_even_if_only_its_folder_knows_it(world, model):
    model.script(says("Hello."))
    await world.start(f'[settings]\nmodel = "local"\n{model.table(price=(3, 15))}')
    backup = await back_up(world)
    world.paths.task_work(7).mkdir(parents=True)
    await go_back_to(world, backup, lose_the_database=True)
    assert (await world.post("/tasks", message="Hello?"))["task"] == 8


async def test_events_that_came_since_the_backup_and_were_not_handled_are_kept(world):
    await world.start(
        """[workflow.leader]
        command = "true"
        [workflow.job]
        watch = { source = "workflow", name = "leader" }
        command = "false" """
    )
    await world.post("/workflows/job/poll")
    backup = await back_up(world)
    await world.run("leader")
    await world.until_outcome(2, "failed")
    await go_back_to(world, backup)
    await go_back_to(world, backup)
    [need] = await world.get("/needs")
    assert (need["workflow"], need["detail"]) == ("job", "Run 1 of leader: success")
    assert "may have been handled" in need["words"]
