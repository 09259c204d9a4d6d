"""Writing a run's end, and keeping the history within its bounds."""

from functools import partial

from rota.core.clock import Clock, Instant
from rota.core.durations import DAY
from rota.core.outcomes import Ending, Outcome
from rota.core.retention import MOST_BYTES, RECENT, USUALLY_KEPT
from rota.engine.catalog import Definition
from rota.engine.runs.followers import Followers
from rota.store import runs, workflows
from rota.store.database import Store
from rota.system.process.logs import RunLogs

RECORD_BYTES = 4096  # What a run is taken to occupy besides its log, so that silent ones are bounded too.


class History:
    """Its methods join the caller's transaction."""

    def __init__(self, store: Store, clock: Clock, logs: RunLogs) -> None:
        self._store, self._clock, self._logs = store, clock, logs
        self._agents_pruned_at: dict[int, Instant] = {}

    def close(self, run: int, ending: Ending, at: Instant | None) -> int:
        """Return the record that stands for the run, which for a repeated skip is an earlier one."""
        runs.end(self._store.db, run, ending, at, RECORD_BYTES + self._logs.size(run))
        record = runs.fold_skip(self._store.db, run) if ending.outcome is Outcome.SKIPPED else run
        if record != run:
            self._store.after_commit(partial(self._logs.move, run, record))
        return record

    def prune(self, definition: Definition) -> None:
        if definition.workflow.is_agent:
            # Only a deleted task leaves runs to prune, and finding them means reading all that are kept.
            if self._clock.now() - self._agents_pruned_at.get(definition.id, 0) < DAY:
                return
            self._agents_pruned_at[definition.id] = self._clock.now()
        db, keep = self._store.db, definition.workflow.keep_runs
        spare_since = self._clock.now() - RECENT if keep is None else float("inf")
        excess = workflows.get(db, definition.id).history_bytes - MOST_BYTES
        followers = Followers(db, definition.name, gone_since=self._clock.now() - RECENT)
        doomed = []
        for run, created_at, size in runs.prunable(db, definition.id, keep or USUALLY_KEPT):
            if excess <= 0 and (created_at >= spare_since or followers.have_not_read(run)):
                break
            if excess <= 0 and followers.have_yet_to_run_on(run):
                continue
            doomed.append(run)
            excess -= size
        if doomed:
            followers.note_pruned(doomed, self._clock.now())
            runs.delete(db, definition.id, doomed)
        for run in doomed:
            self._store.after_commit(partial(self._logs.remove, run))
