import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import psutil
import pytest

from rota.core.actors import Actor, Level
from rota.core.errors import Refused
from rota.store import archives
from tests.support.daemon import until
from tests.support.model_server import ModelServer, says
from tests.support.world import ApiError, World

JOB = '[workflow.job]\ncommand = "true"'


def records(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


async def test_a_new_daemon_exports_nothing(world):
    await world.start("")
    assert await world.get("/export") == ""


async def test_an_export_has_every_record_and_a_tasks_only_its_own(world):
    odd = 'Caf\u00e9 "quoted"\n\u2028\0 \U0001f95b'
    with ModelServer() as model:
        model.script(says(odd), says("Other."))
        agents = "".join(f'[workflow.{name}]\nprompt = "Go."\nmodel = "local"\n' for name in "ab")
        await world.start(f"{model.table(price=(3, 15))}\n{agents}{JOB}")
        for name in ("a", "b", "job"):
            assert (await world.run(name))["outcome"] == "success"
    everything, own = records(await world.get("/export")), records(await world.get("/export", task="a"))
    assert sum(each["type"] == "run" for each in everything) == 3
    assert all(each in everything for each in own)
    singles = [each for each in own if each["type"] != "entry"]
    assert [each["type"] for each in singles] == ["workflow", "revision", "run", "task", "turn", "ledger"]
    _, revision, run, task, _, request = singles
    assert (revision["keys"]["prompt"], run["started_at"]) == ("Go.", "2027-03-01T00:00:00.000+00:00")
    assert task["cost"] == request["cost"] == pytest.approx(0.00045)
    assert odd in [each["body"].get("text") for each in own if each["type"] == "entry"]
    with pytest.raises(ApiError, match="no task 99"):
        await world.get("/export", task="99")


async def test_an_export_is_of_one_moment_and_comes_in_pieces(world, monkeypatch):
    monkeypatch.setattr(archives, "CHUNK", 1)
    await world.start(JOB)
    await world.run("job")
    pieces = archives.export(world.paths.database, world.clock)
    first = await anext(pieces)
    await world.run("job")
    types = [json.loads(piece)["type"] for piece in [first, *[piece async for piece in pieces]]]
    assert types == ["workflow", "revision", "run"]


async def test_an_export_that_nobody_reads_lets_go_of_the_log_and_does_not_pass_for_whole(world, monkeypatch):
    monkeypatch.setattr(archives, "CHUNK", 1)
    await world.start(JOB)
    pieces = archives.export(world.paths.database, world.clock)
    await anext(pieces)
    await world.run("job")

    def is_all_checkpointed():
        with closing(sqlite3.connect(world.paths.database)) as db:
            _, written, checkpointed = db.execute("PRAGMA wal_checkpoint").fetchone()
        return written == checkpointed

    assert not is_all_checkpointed()
    world.clock.advance(archives.LONGEST_PAUSE)
    await asyncio.to_thread(until, is_all_checkpointed)
    with pytest.raises(Refused, match="unread"):
        await anext(pieces)


async def test_a_daemon_starts_from_a_backup_taken_mid_run_and_leaves_the_first_alone(world, tmp_path):
    gate = world.gate()
    await world.start(f'[workflow.job]\ncommand = "echo up; {gate.wait}"')
    gate.open()
    await world.run("job")
    going = (await world.trigger("job"))["id"]
    await world.until_printed(going, "up")
    await world.until(lambda db: db.execute("SELECT pid FROM runs WHERE id = ?", (going,)).fetchone()[0])
    with world.engine.store.transaction() as db:  # The test's clock is not the one that dates processes.
        (pid,) = db.execute("SELECT pid FROM runs WHERE id = ?", (going,)).fetchone()
        db.execute("UPDATE runs SET spawned_at = ?", (psutil.Process(pid).create_time(),))
    copy = tmp_path / "Monday's café?.db"
    await world.call("POST", "/backup", {"path": str(copy)})
    assert copy.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    restored = World(tmp_path / "restored")
    shutil.copy(copy, restored.paths.database)
    await restored.start(JOB)
    await restored.run("job")
    assert await restored.outcomes() == ["success", "interrupted", "success"]
    await restored.close()
    gate.open()
    assert (await world.ended(going))["outcome"] == "success"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("{}/precious", "exists already"),
        ("{}/dangling", "exists already"),
        ("{}", "exists already"),
        ("{}/missing/rota.db", "folder exists"),
        ("{}/" + "x" * 300, "cannot be written"),
        ("rota.db", "whole path"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_backup_to_a_bad_place_changes_nothing(world, home, path, words):
    await world.start("")
    (home / "precious").write_text("mine")
    (home / "dangling").symlink_to(home / "nowhere")
    with pytest.raises(ApiError, match=words):
        await world.call("POST", "/backup", {"path": path.format(home)})
    assert sorted(each.name for each in home.iterdir()) == ["dangling", "precious"]
    assert (home / "precious").read_text() == "mine"


async def test_an_invited_device_takes_no_copy(world):
    await world.start("")
    world.actor = Actor("phone", Level.INVITED)
    for route in ("GET /export", "POST /backup"):
        with pytest.raises(ApiError, match="Only the owner"):
            await world.call(*route.split())
