"""A year in the life of a laptop, at the end of which each due time is in exactly one record."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime
from random import Random

import pytest

from rota.store import runs, workflows
from tests.drills.almanac import DAY, ZONES, Account, random_timing, wall

pytestmark = pytest.mark.anyio

# Keeps what is pruned. A skip that was folded into the record before it is not pruned: that one holds it.
KEEP_WHAT_IS_PRUNED = """
    CREATE TABLE pruned AS SELECT * FROM runs WHERE false;
    CREATE TRIGGER keep_pruned BEFORE DELETE ON runs WHEN NOT EXISTS (
        SELECT 1 FROM runs WHERE workflow = old.workflow AND id < old.id AND due = old.due
            AND outcome = 'skipped' AND stands_for > old.stands_for AND old.outcome = 'skipped')
    BEGIN INSERT INTO pruned SELECT * FROM runs WHERE id = old.id; END;
"""
RECORDS = """
    SELECT id, first_due, due, stands_for, outcome, created_at
    FROM (SELECT * FROM runs UNION ALL SELECT * FROM pruned)
    WHERE workflow = ? AND stands_for ORDER BY id
"""
ENDLESS = ["sleep", "3600"]
WORK = [
    {"command": ["true"]},
    {"command": ["true"], "keep_runs": 2},
    {"command": ["true"], "precheck": ["false"]},
    {"command": ["false"], "retries": 2},
    {"command": ["false"], "retries": 1, "pause_after": 9},
    *({"command": ENDLESS, "on_overlap": policy, "timeout": "4m"} for policy in ("skip", "queue", "replace")),
]


class Laptop:
    """Each event happens twice: to the engine, and to the accounts that are kept beside it."""

    def __init__(self, world, random, monkeypatch, size):
        self.world, self.clock, self.random, self.monkeypatch = world, world.clock, random, monkeypatch
        self.zone = ZONES[0]
        self.work = {f"job-{number}": WORK[number % len(WORK)] for number in range(size)}
        self.accounts = {name: Account([]) for name in self.work}
        self.gone = []

    @property
    def db(self):
        return self.world.engine.store.db

    async def set_up(self):
        for name in self.accounts:
            self._retime(name)
        await self.world.start()
        self.db.executescript(KEEP_WHAT_IS_PRUNED)

    async def sleep(self, seconds):
        """It wakes, and its daemon has not yet had a tick."""
        busy = {
            workflows.named(self.db, name).id for name, work in self.work.items() if ENDLESS in work.values()
        }
        await self.world.until(
            lambda db: all(run.workflow in busy or run.outcome == "queued" for run in runs.still_open(db))
        )
        for name, work in self.work.items():
            if "pause_after" in work:
                self.accounts[name].paused = bool(workflows.named(self.db, name).paused_by)
        self.clock.jump(seconds)

    def tick(self):
        for alarm in self.clock.alarms:
            if alarm.callback == self.world.engine._tick:
                alarm.when = self.clock.uptime
        self.clock.alarms.sort(key=lambda alarm: alarm.callback != self.world.engine._tick)
        self.clock.advance(0)
        self._look()

    async def stay_awake(self):
        self.tick()
        self.clock.advance(self.random.uniform(1, 300))
        self._look(was_awake=True)

    async def wake_near_a_due_time(self):
        self.tick()
        await self.sleep(max(self.world.engine.scheduler.earliest - self.clock.wall, 0))
        self.clock.jump(self.random.choice([-2, 0, 59.5, 60, 60.5]))
        await self.stay_awake()

    async def set_the_clock_back(self):
        self.tick()
        await self.sleep(-self.random.choice([0.5, 90, 3600, 5 * 3600]))

    async def wake_with_a_wrong_clock(self):
        error = self.random.choice([3600, 8 * 3600, 3 * DAY, 20 * DAY])
        self.clock.jump(error)
        await self.random.choice([self.stay_awake, self.edit_timing, self.resume, self.restart])()
        self.tick()
        await self.sleep(-error)

    async def travel(self):
        for _ in range(self.random.randint(1, 3)):
            await self.sleep(self.random.uniform(0, 4 * 3600))
            self.zone = self.random.choice(ZONES)
            self.monkeypatch.setenv("TZ", self.zone.key)
            self.tick()

    async def edit_timing(self):
        self._look()
        for name in self._some():
            self._retime(name)
        await self.world.engine.reload()

    async def edit_something_else(self):
        for name in self._some():
            self._write(name, description=str(self.random.random()))
        await self.world.engine.reload()

    async def make_a_mistake(self):
        for name in self._some():
            self._write(
                name, **self.random.choice([{"schedule": "61 * * * *"}, {"retrys": 1}, {"no key": 1}])
            )
        await self.world.engine.reload()

    async def remove_for_a_while(self):
        self.gone, away = self._some(), self.random.choice([30, 30, 3600, DAY])
        for name in self.gone:
            (self.world.paths.workflow_files / f"{name}.toml").unlink()
        self.tick()
        await self.sleep(away)
        for name in self.gone:
            self._write(name)
            if away > 60:
                self.accounts[name].look(self.clock.wall, self.zone, was_undefined=True)
        self.gone = []
        await self.world.engine.reload()

    async def pause(self):
        self._look()
        for name in self._some():
            await self.world.post(f"/workflows/{name}/pause")
            self.accounts[name].paused = True

    async def resume(self):
        self._look()
        await self.world.post("/resume")
        for account in self.accounts.values():
            if account.paused:
                account.resume(self.clock.wall)

    async def trigger(self):
        await self.world.trigger(self._some()[0])

    async def restart(self):
        await self.world.restart()

    async def crash(self):
        """Keep the database as one of the next tick's commits left it, and lose all that came after."""
        images = [self.db.serialize()]
        recording = True
        self.world.engine.store.changed.listen(lambda: recording and images.append(self.db.serialize()))
        self.tick()
        recording = False
        await self.world.stop()
        self.world.paths.database.write_bytes(self.random.choice(images))
        await self.world.start()

    def _some(self):
        return self.random.sample(list(self.accounts), 1 + len(self.accounts) // 12)

    def _look(self, **how):
        for name, account in self.accounts.items():
            if name not in self.gone:
                account.look(self.clock.wall, self.zone, **how)

    def _retime(self, name):
        account = self.accounts[name]
        before = account.timing and {each.text for each in account.timing.schedules}
        timing = random_timing(self.random, wall(self.clock.wall, UTC).date())
        if {each.text for each in timing.schedules} != before:
            if before is None:
                account.catch_up = self.random.choice([None, None, True, False, "6h"])
            account.start(timing, self.clock.wall)
        self._write(name)

    def _write(self, name, **more):
        account = self.accounts[name]
        keys = account.timing.keys() | self.work[name] | {"catch_up": account.catch_up} | more
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        self.world.write("\n".join([f"[workflow.{name}]", *lines]), f"{name}.toml")


EVENTS = {
    Laptop.stay_awake: 4,
    Laptop.wake_near_a_due_time: 3,
    Laptop.set_the_clock_back: 2,
    Laptop.wake_with_a_wrong_clock: 1,
    Laptop.travel: 1,
    Laptop.edit_timing: 1,
    Laptop.edit_something_else: 1,
    Laptop.make_a_mistake: 1,
    Laptop.remove_for_a_while: 1,
    Laptop.pause: 1,
    Laptop.resume: 2,
    Laptop.trigger: 1,
    Laptop.restart: 1,
    Laptop.crash: 2,
}


def audit(owed, records):
    """Deal the times out to the records, in order. Return what is wrong, if anything is."""
    dealt = 0
    for run, first, last, stands_for, outcome, created_at in records:
        share = owed[dealt : dealt + stands_for]
        record = (
            f"Run {run}, {outcome} at {said(created_at)} for {stands_for} from {said(first)} to {said(last)},"
        )
        if len(share) < stands_for:
            return f"{record} stands for more times than were due."
        if (share[0].due, share[-1].due) != (first, last):
            return f"{record} should go from {said(share[0].due)} to {said(share[-1].due)}."
        if abs(created_at - share[0].seen) > 0.001:
            return f"{record} should have been made at {said(share[0].seen)}."
        if any(each.too_late != (outcome == "missed") for each in share):
            return f"{record} goes against catch_up."
        dealt += stands_for
    return f"No record stands for {said(owed[dealt].due)}." if owed[dealt:] else None


def said(instant):
    return datetime.fromtimestamp(instant, UTC).isoformat(timespec="seconds")


async def test_each_due_time_of_a_year_is_in_exactly_one_record(world, monkeypatch, caplog, long, seed):
    random = Random(seed)
    laptop = Laptop(world, random, monkeypatch, size=200 if long else 16)
    await laptop.set_up()
    end, deck = world.clock.wall + 365 * DAY, []
    while world.clock.wall < end:
        deck = deck or random.sample(list(EVENTS), sum(EVENTS.values()), counts=EVENTS.values())
        await laptop.sleep(
            random.choice([600, 4 * 3600, 14 * 3600, (6 if long else 36) * DAY]) * random.random()
        )
        event = deck.pop()
        print(said(world.clock.wall), laptop.zone, event.__name__)
        await event(laptop)
        laptop.tick()

    wrong, outcomes = {}, Counter()
    for name, account in laptop.accounts.items():
        records = laptop.db.execute(RECORDS, (workflows.named(laptop.db, name).id,)).fetchall()
        outcomes.update(record[4] for record in records)
        if fault := audit(account.owed, records):
            wrong[name] = f"{name}: {fault} Its timing is now {account.timing.keys()}."
    print(sum(len(account.owed) for account in laptop.accounts.values()), "due times in", dict(outcomes))
    assert not wrong, "\n".join(wrong.values())
    assert len(outcomes) >= 5, "The year was too quiet to prove much."
    assert laptop.db.execute("SELECT count(*) FROM pruned").fetchone()[0]
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
