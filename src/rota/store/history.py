"""Looking back over runs, and at whether anything is at work. Every read is bounded."""

from sqlite3 import Connection

from rota.core.clock import Instant
from rota.core.outcomes import Outcome
from rota.store.rows import IS_OPEN, OUTCOME
from rota.store.runs import Run

_RUNNING = f"WHERE {IS_OPEN} AND outcome = 'running'"


def with_outcome(
    db: Connection, outcome: Outcome, workflow: int | None, *, limit: int, before: int
) -> list[Run]:
    clause = "outcome = ? AND id < ? ORDER BY id DESC LIMIT ?"
    if workflow is None:
        return Run.select(db, f"WHERE {clause}", outcome, before, limit)
    return Run.select(db, f"WHERE workflow = ? AND {clause}", workflow, outcome, before, limit)


def has_open_run(db: Connection, workflow: int) -> bool:
    return Run.first(db, f"INDEXED BY open_runs WHERE {IS_OPEN} AND workflow = ?", workflow) is not None


def latest_outcomes(db: Connection, workflow: int, how_many: int) -> list[str]:
    """Oldest first."""
    rows = db.execute(
        f"SELECT {OUTCOME} FROM runs WHERE workflow = ? ORDER BY id DESC LIMIT ?", (workflow, how_many)
    )
    return [outcome for (outcome,) in rows][::-1]


def tally_by_slot(
    db: Connection, workflow: int, since: Instant, slot: float, *, among: int
) -> list[tuple[int, str, int, int, int]]:
    """For each slot and outcome of the latest records: how many, what they stand for, and the last."""
    return db.execute(
        f"""SELECT cast((at - ?2) / ?3 AS INTEGER), outcome, count(*),
                  sum(iif(outcome IN ('missed', 'skipped'), max(stands_for, 1), 1)), max(id)
           FROM (SELECT id, {OUTCOME} AS outcome, stands_for, coalesce(started_at, due, created_at) AS at
                 FROM runs WHERE workflow = ?1 ORDER BY id DESC LIMIT ?4)
           WHERE at >= ?2 GROUP BY 1, 2""",
        (workflow, since, slot, among),
    ).fetchall()


def is_working(db: Connection) -> bool:
    """A run, or a turn that the person began. Whatever waits, for them or for a slot, is not."""
    (found,) = db.execute(
        f"""SELECT EXISTS (SELECT 1 FROM runs INDEXED BY open_runs {_RUNNING})
                OR EXISTS (SELECT 1 FROM turns INDEXED BY open_turns {_RUNNING})"""
    ).fetchone()
    return bool(found)
