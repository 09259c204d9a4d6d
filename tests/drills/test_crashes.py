"""A real daemon, killed over and over while commands, turns, questions, events and posts are in flight."""

import collections
import itertools
import json
import random
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from rota.client.http import NoDaemon, Unanswered
from rota.core.errors import Refused
from rota.store.rows import IS_OPEN
from tests.drills.inspection import HOOK_SECRET, check_database, column, deliver, port_of, processes_of, rows
from tests.support.counter import Counter
from tests.support.daemon import rota_with_counter, until
from tests.support.model_server import ModelServer, calls, says

PROMPT = "Make your mark."
TITLES = "SELECT title FROM runs JOIN events ON events.id = event"
EXPECTED = {"success", "interrupted", "skipped", "missed", "cancelled", "replaced"}

# What a kill follows, and how often. Those that wait for a runner to start take seconds.
MOMENTS = {"a command": 5, "a webhook": 5, "a post": 3, "an unanswered post": 2, "its recovery": 3}
MOMENTS |= {"a model request": 1, "a yes": 1, "an allowed call": 1}
FEW_MOMENTS = ["an allowed call", "an unanswered post", "its recovery", "a webhook"]

CONFIG = """
[settings]
listen = "127.0.0.1:0"
model = "local"
{model}
[workflow.tick]
schedule = "@every 1s"
command = 'echo "due $ROTA_DUE" >> {marks}; sleep 0.4'
[workflow.job]
command = 'echo "run $ROTA_RUN" >> {marks}; echo Working.; sleep 0.2'
on_overlap = "queue"
[workflow.endless]
command = 'echo "run $ROTA_RUN" >> {marks}; setsid sleep 600 & env -i ROTA_HOME=$ROTA_HOME sleep 600'
[workflow.hook]
watch = {{ source = "webhook", key = "hook" }}
command = 'echo "hook $(grep -o "alert-[0-9]*" "$ROTA_EVENT" | head -1)" >> {marks}; sleep 0.1'
[workflow.reviews]
watch = {counter}
command = 'echo "run $ROTA_RUN" >> {marks}; echo Review $ROTA_RUN.'
then = "review"
[workflow.agent]
prompt = "{prompt}"
"""


class Household:
    """Keeps a daemon busy, and remembers what it acknowledged. All that runs leaves a line in `marks`."""

    def __init__(self, rota, model, counter):
        self.rota, self.client, self.model, self.counter = rota, rota.client, model, counter
        self.marks = rota.folder.with_name("marks")
        self.marks.touch()
        self.runs, self.alerts, self.pulls, self.replies, self.yeses, self.letters = [], [], [], [], [], []
        self.calls_allowed = set()  # Whether or not the yes was acknowledged.
        self._numbers = itertools.count(1)
        self._task = None
        model.otherwise(self._think)
        rota.write(
            CONFIG.format(
                model=model.table(price=(3, 15)), counter=counter.table(), marks=self.marks, prompt=PROMPT
            )
        )
        rota.start()
        for key in ("hook", "forge"):
            self.client.post("keys", name=key, secret=HOOK_SECRET)

    def _think(self, request):
        last = request.body["messages"][-1]
        if last["role"] == "user" and PROMPT in str(last["content"]) and request.body.get("tools"):
            command = f"echo call-{next(self._numbers)} >> {self.marks}; sleep 0.1"
            return calls("shell", command=command, outside_sandbox=True)
        return says("It is ", "done.")

    @contextmanager
    def busy(self, chance):
        over = threading.Event()

        def keep_at(chore, chance):
            while not over.wait(chance.uniform(0, 0.4)):
                with suppress(NoDaemon, Unanswered, ConnectionError):
                    chore(chance)

        chores = (self.trigger, self.alert, self.push, self.reply, self.allow, self.post)
        with ThreadPoolExecutor(len(chores)) as threads:
            going = [threads.submit(keep_at, chore, random.Random(chance.random())) for chore in chores]
            try:
                yield
            finally:
                over.set()
        for each in going:
            each.result()

    def trigger(self, chance):
        name = chance.choice(["job", "endless", "agent"])
        self.runs.append((self.client.post("workflows", name, "trigger")["runs"][0]["id"], name))

    def alert(self, _):
        """As a sender does, it sends the same again until that is taken."""
        title = f"alert-{len(self.alerts)}"
        assert deliver(port_of(self.rota), "hook", json.dumps({"title": title}).encode()) == 202
        self.alerts.append(title)

    def push(self, _):
        title = f"acme/app#{len(self.pulls)}"
        self.counter.items = [*self.counter.items[-3:], {"id": title, "version": "a", "title": title}]
        self.client.post("workflows", "reviews", "poll")
        self.pulls.append(title)

    def reply(self, _):
        route = ("tasks", self._task, "say") if self._task else ("tasks",)
        message = f"{PROMPT} This is message {next(self._numbers)}."
        with suppress(Refused):  # It is still at work.
            said = self.client.post(*route, message=message)
            self._task = said["task"]
            self.replies.append((said["turn"], message))

    def allow(self, _):
        for need in self.client.get("needs"):
            if need["kind"] == "question":
                self.calls_allowed.add(re.search(r"call-\d+", json.dumps(need))[0])
                self.client.post("needs", need["id"], "allow")
                self.yeses.append(int(need["id"][1:]))

    def post(self, _):
        for letter in self.client.get("outbox"):
            if letter["state"] == "held":
                assert self.client.post("outbox", letter["ref"], "post")["state"] == "posted"
                self.letters.append(letter["body"])

    def wait_for(self, moment):
        """The narrowest gaps come just after these."""
        if moment == "an unanswered post":
            self.counter.stalling.clear()
            self.counter.script.append("keep and stall")
            until(self.counter.stalling.is_set)
            return
        count = {
            "a command": lambda: self.marks.stat().st_size,
            "a webhook": lambda: len(self.alerts),
            "a post": lambda: len(self.counter.posted),
            "a model request": lambda: len(self.model.requests),
            "a yes": lambda: len(self.yeses),
            "an allowed call": lambda: self.marks.read_text().count("call-"),
        }[moment]
        before = count()
        until(lambda: count() > before)

    def finish(self):
        """Let all that is open come to its end."""
        self.client.post("workflows", "tick", "pause")

        def is_quiet():
            self.allow(None)
            self.post(None)
            still_open = f"SELECT 1 FROM runs WHERE {IS_OPEN} UNION SELECT 1 FROM turns WHERE {IS_OPEN}"
            return not rows(self.rota.paths.database, still_open) and not self.client.get("outbox")

        until(is_quiet)


@pytest.fixture
def household(tmp_path, monkeypatch):
    with (
        ModelServer() as model,
        Counter() as counter,
        rota_with_counter(tmp_path / "rota", monkeypatch) as rota,
    ):
        yield Household(rota, model, counter)
    for orphan in processes_of(rota):
        with suppress(psutil.Error):
            orphan.kill()


def test_killed_at_any_moment_it_loses_nothing_repeats_nothing_and_orphans_nothing(household, long, seed):
    rota, chance, began = household.rota, random.Random(seed), time.monotonic()
    moments = chance.choices(list(MOMENTS), list(MOMENTS.values()), k=200) if long else FEW_MOMENTS
    with household.busy(chance):
        for moment in moments:
            if moment == "its recovery":
                crash_and_restart(rota, again_after=chance.uniform(0, 0.15))
            else:
                household.wait_for(moment)
                time.sleep(chance.choice([0, 0.005, 0.05, 0.5]) * chance.random())
                crash_and_restart(rota)
    crash_and_restart(rota)  # Nothing else ends the run that never would.
    household.finish()
    assert rota.stop() == 0

    assert processes_of(rota) == []
    assert "Traceback" not in rota.paths.daemon_log.read_text()
    check_database(rota.paths.database)
    check_nothing_is_lost(household, rota.paths.database)
    check_nothing_happened_twice(household, rota.paths.database)
    outcomes = dict(rows(rota.paths.database, "SELECT outcome, count(*) FROM runs GROUP BY 1"))
    assert {"success", "interrupted"} <= outcomes.keys() <= EXPECTED
    kills = len(moments) + moments.count("its recovery") + 1
    print(
        f"{kills} kills in {time.monotonic() - began:.0f} s. Runs: {outcomes}. "
        f"Acknowledged: {len(household.runs)} triggers, {len(household.alerts)} webhooks, "
        f"{len(household.pulls)} polled items, {len(household.replies)} messages, "
        f"{len(household.yeses)} yeses, {len(household.letters)} posts."
    )


def crash_and_restart(rota, again_after=None):
    """With `again_after`, the next daemon is killed too, that many seconds after it takes the lock."""
    rota.stop(signal.SIGKILL)
    if again_after is not None:
        second = rota.spawn("daemon")
        until(lambda: rota.paths.lock.read_text().strip() == str(second.pid))
        time.sleep(again_after)
        second.kill()
        second.communicate()
    left = set(processes_of(rota))
    check_database(rota.paths.database)
    rota.start()
    until(lambda: left.isdisjoint(processes_of(rota)))


def check_nothing_is_lost(household, database):
    on_record = rows(database, "SELECT runs.id, name FROM runs JOIN workflows ON workflows.id = workflow")
    assert set(household.runs) <= set(on_record)
    assert set(household.alerts + household.pulls) <= set(column(database, TITLES))
    messages = rows(database, "SELECT turn, json_extract(body, '$.text') FROM entries")
    assert set(household.replies) <= set(messages)
    assert set(household.yeses) <= set(column(database, "SELECT id FROM questions WHERE answer = 'allowed'"))
    assert column(database, "SELECT count(*) FROM ledger")[0] >= len(household.model.requests)

    # What is said to have worked did happen.
    marks = household.marks.read_text().splitlines()
    succeeded = "FROM runs JOIN workflows ON workflows.id = workflow WHERE outcome = 'success' AND name IN"
    assert set(column(database, f"SELECT 'run ' || runs.id {succeeded} ('job', 'reviews')")) <= set(marks)
    alerts = column(database, f"{TITLES} WHERE outcome = 'success' AND title LIKE 'alert-%'")
    assert {f"hook {each}" for each in alerts} <= set(marks)
    reviews = column(database, f"SELECT 'Review ' || runs.id || '.' {succeeded} ('reviews')")
    assert sorted(reviews) == sorted(household.counter.bodies())
    answered = "SELECT call FROM questions JOIN turns ON turns.id = turn WHERE outcome = 'success'"
    assert {re.search(r"call-\d+", call)[0] for call in column(database, answered)} <= set(marks)

    ((first, last, covered),) = rows(
        database, "SELECT min(coalesce(first_due, due)), max(due), sum(stands_for) FROM runs WHERE stands_for"
    )
    assert covered == last - first + 1


def check_nothing_happened_twice(household, database):
    marks = household.marks.read_text().splitlines()
    for happenings in (marks, household.runs, column(database, TITLES), household.counter.bodies()):
        assert [each for each, times in collections.Counter(happenings).items() if times > 1] == []
    assert {mark for mark in marks if mark.startswith("call-")} <= household.calls_allowed
