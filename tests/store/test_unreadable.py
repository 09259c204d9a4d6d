"""A record that cannot be read costs only the workflow that it belongs to, and `rota doctor` names it."""

import shutil
import sqlite3
import sys
from contextlib import closing

import httpx2
import pytest

from rota.core.actors import TERMINAL
from rota.engine.integrity import unreadable_records
from rota.server.console.app import application as pages
from rota.store import ledger
from tests.support.counter import STAND_IN, Counter
from tests.support.daemon import Rota
from tests.support.model_server import calls, says

SHARED_ROUTES = "status overview spend workflows runs services tasks needs outbox notices devices export"
SHARED_PAGES = ("", "workflows", "timeline", "runs", "tasks", "services", "workflows/good")

# All that belongs to the workflows called bad and asks, and to nothing else.
THEIRS = "workflow IN (SELECT id FROM workflows WHERE name != 'good')"
DAMAGE = {
    "runs": (THEIRS, "outcome trigger reason created_at ended_at stands_for detail subject cost"),
    "workflows": ("name != 'good'", "failures paused_at last_run"),
    "revisions": ("name IN ('bad', 'asks')", "keys"),
    "positions": (THEIRS, "cursor"),
    "watches": ("true", "cursor next_at settings"),
    "events": ("true", "source item title"),
    "tasks": ("true", "keys limits head cost updated_at outside_text"),
    "turns": ("true", "outcome reason worked"),
    "entries": ("true", "body"),
    "questions": ("true", "call facts answer asked_at"),
    "deliveries": ("kind = 'letter'", "details state kind created_at"),
    "services": ("true", "record"),
}
NONSENSE = {"detail": "x'ff'", "subject": "x'ff'", "title": "x'ff'", "settings": "'[1]'"}


@pytest.fixture
async def busy(world, model, monkeypatch):
    """Stopped, with a held review, two waiting questions, a service and a workflow that is none of those."""
    monkeypatch.setitem(sys.modules, *STAND_IN)
    with Counter() as counter:
        counter.offer()
        asking = calls("shell", command="true", outside_sandbox=True)
        model.script(asking, asking, *[says("Done.")] * 50)
        await world.start(f"""
            [settings]
            model = "local"
            [workflow.good]
            schedule = "@every 1h"
            command = "true"
            [workflow.bad]
            watch = {counter.table()}
            then = "review"
            command = "echo Looks fine."
            [workflow.asks]
            schedule = "@every 1h"
            prompt = "Run it."
            [service.idle]
            command = "sleep 600"
            enabled = false
            {model.table(price=(3, 15))}
        """)
        await world.post("/workflows/bad/poll")
        await world.trigger("asks")
        await world.post("/tasks", message="Run it.")
        await world.until(lambda db: db.execute("SELECT count(*) FROM questions").fetchone() == (2,))
        await world.settle()
        await world.stop()
        assert unreadable_records(world.paths.database) == []
        yield world


def spoil(database, statement):
    with closing(sqlite3.connect(database)) as db, db:
        assert db.execute(statement).rowcount, statement


async def check_that_the_rest_works(world):
    await world.start()
    world.clock.jump(3600)
    world.tick()
    await world.until(
        lambda db: db.execute(f"SELECT 1 FROM runs WHERE NOT {THEIRS} AND outcome = 'success'").fetchone()
    )
    for route in SHARED_ROUTES.split():
        assert (route, (await world.http.get(route)).status_code) == (route, 200)
    transport = httpx2.ASGITransport(pages(world.server, lambda request: TERMINAL))
    browser = httpx2.AsyncClient(transport=transport, base_url="http://rota/")
    for page in SHARED_PAGES:
        assert (page, (await browser.get(page)).status_code) == (page, 200)
    await world.stop()


@pytest.mark.anyio
async def test_an_unreadable_record_costs_only_its_own_workflow_and_is_named(busy, tmp_path):
    database, began = busy.paths.database, busy.clock.wall
    shutil.copy(database, whole := tmp_path / "whole.db")
    for table, (which, columns) in DAMAGE.items():
        for column in columns.split():
            print("Spoiling", table, column)
            shutil.copy(whole, database)
            busy.clock.wall = began
            nonsense = NONSENSE.get(column, "CAST(x'7bff' AS TEXT)")
            spoil(database, f"UPDATE {table} SET {column} = {nonsense} WHERE {which}")
            assert f"In the table {table}, the {column} of row" in unreadable_records(database)[0]
            await check_that_the_rest_works(busy)


@pytest.mark.anyio
async def test_a_day_s_spend_that_cannot_be_read_counts_as_over_the_cap(world):
    await world.start("[settings]\nday_cost = 5")
    budget = world.engine.budget
    spoil(
        world.paths.database,
        f"INSERT INTO days (day, workflow, cost) VALUES ('{budget.today()}', {ledger.EVERYTHING}, 'a lot')",
    )
    assert budget.reached(0, None) == "total_cost"


def test_a_run_with_an_unknown_outcome_is_listed_and_doctor_names_it(tmp_path):
    with Rota(tmp_path / "rota") as rota:
        jobs = '[workflow.odd]\ncommand = "true"\n[workflow.fine]\ncommand = "true"'
        rota.write(f'[settings]\nlisten = "127.0.0.1:0"\n{jobs}')
        rota.start()
        for name in ("odd", "fine"):
            rota("trigger", name, "--wait")
        spoil(rota.paths.database, "UPDATE runs SET outcome = 'exploded' WHERE id = 1")
        assert [job["name"] for job in rota.json("jobs")] == ["fine", "odd"]
        fine, odd = rota.json("runs")
        assert (fine["outcome"], odd["outcome"]) == ("success", "interrupted")
        assert "its stored outcome cannot be read" in odd["words"]
        problems = [each["words"] for each in rota.json("doctor", exits=1) if each["level"] == "problem"]
        assert len(problems) == 1
        assert "table runs, the outcome of row 1 (workflow odd)" in problems[0]
