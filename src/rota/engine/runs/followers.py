"""Which of a workflow's runs its followers still need."""

from contextlib import suppress
from sqlite3 import Connection

from rota.core.actors import ROTA
from rota.core.clock import Instant
from rota.core.outcomes import Ending, Outcome, Trigger
from rota.store import events, followers, runs, workflows
from rota.store.rows import NO_END, Unreadable
from rota.store.runs import Request


class Followers:
    def __init__(self, db: Connection, leader: str, *, gone_since: Instant) -> None:
        """One whose workflow has been missing from before `gone_since` is no longer waited for."""
        self._db, self._leader = db, leader
        self._read_up_to: dict[int, int] = {}  # By workflow.
        self._waited_for: list[int] = []
        self._to_run: set[str] = set()
        for watch in followers.of(db, leader):
            with suppress(Unreadable):  # That must not cost the leader its record.
                if (place := (watch.position or {}).get("after")) is None:
                    continue
                self._read_up_to[watch.workflow] = min(place, self._read_up_to.get(watch.workflow, place))
                gone_at = workflows.get(db, watch.workflow).gone_at
                if gone_at is None or gone_at >= gone_since:
                    self._waited_for.append(place)
                    subjects = self._open_subjects(watch.workflow)
                    self._to_run.update(each.removeprefix(f"{watch.source}:") for each in subjects)

    def have_not_read(self, run: int) -> bool:
        return any(run > place for place in self._waited_for)

    def have_yet_to_run_on(self, run: int) -> bool:
        return str(run) in self._to_run

    def note_pruned(self, pruned: list[int], now: Instant) -> None:
        """Each follower gets one record for all that it misses in a row."""
        missed = Ending(Outcome.MISSED, detail=f"runs of {self._leader} were pruned before it had read them")
        for workflow, place in self._read_up_to.items():
            if unread := sum(run > place for run in pruned):
                request = Request(workflow, Trigger.EVENT, ROTA.name, stands_for=unread)
                last = runs.newest(self._db, workflow, limit=1, before=NO_END)
                if last and (last[0].outcome, last[0].detail) == (missed.outcome, missed.detail):
                    runs.stand_for(self._db, last[0].id, request)
                elif revision := followers.latest_revision(self._db, workflow):
                    run = runs.create(self._db, request, revision, None, Outcome.QUEUED, None, now)
                    runs.end(self._db, run, missed, now)

    def _open_subjects(self, workflow: int) -> list[str]:
        held = [each.subject for each in events.unsettled(self._db) if each.workflow == workflow]
        return [*held, *(run.topic for run in runs.still_open(self._db, workflow))]
