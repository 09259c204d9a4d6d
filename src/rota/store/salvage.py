"""What a restore keeps of the database that it replaces: all that it would be unsafe to forget.

That one may be damaged, or of an older Rota, so each part is tried alone and reads only the first columns.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection

from rota.core.clock import Instant
from rota.store import events, watches, workflows
from rota.store.restoring import never_reuse_up_to
from rota.store.rows import insert

Part = Callable[[Connection, Connection], None]


def carry_over(old: Connection, new: Connection) -> set[Part]:
    """Return the parts that could be read."""
    carried: set[Part] = set()
    for part in (pauses, spend, _numbers, _services, _worktrees, _webhook_deliveries, _unhandled_events):
        with suppress(sqlite3.DatabaseError):
            part(old, new)
            carried.add(part)
    return carried


def running(old: Connection) -> list[tuple[int, int | None, int | None, Instant | None]]:
    """The number, task, process and start of each run that a crash left going."""
    with suppress(sqlite3.DatabaseError):
        return old.execute("SELECT id, task, pid, spawned_at FROM runs WHERE outcome = 'running'").fetchall()
    return []


def pauses(old: Connection, new: Connection) -> None:
    for name, actor, at in old.execute("SELECT name, paused_by, paused_at FROM workflows").fetchall():
        if actor:
            workflows.pause(new, _workflow(new, name), actor, at)


def spend(old: Connection, new: Connection) -> None:
    """The totals that caps are checked against."""
    totals = ("requests", "input_tokens", "cached_tokens", "output_tokens", "cost", "reached")
    greater = ", ".join(
        f"{each} = coalesce(max({each}, excluded.{each}), {each}, excluded.{each})" for each in totals
    )
    for day, workflow, name, *amounts in old.execute(
        f"SELECT day, workflow, name, {', '.join(totals)} FROM days LEFT JOIN workflows ON id = workflow"
    ).fetchall():
        new.execute(
            f"""INSERT INTO days (day, workflow, {", ".join(totals)}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (day, workflow) DO UPDATE SET {greater}""",
            (day, _workflow(new, name) if name else workflow, *amounts),
        )
    new.executemany(
        "UPDATE tasks SET cost = max(coalesce(cost, 0), ?) WHERE id = ? AND created_at = ?",
        old.execute("SELECT cost, id, created_at FROM tasks WHERE cost > 0").fetchall(),
    )


def _numbers(old: Connection, new: Connection) -> None:
    for table, number in old.execute("SELECT name, seq FROM sqlite_sequence").fetchall():
        never_reuse_up_to(new, table, number)


def _services(old: Connection, new: Connection) -> None:
    """Which were stopped, and the processes that a crash left."""
    new.executemany(
        """INSERT INTO services (name, record) VALUES (?, ?)
           ON CONFLICT (name) DO UPDATE SET record = excluded.record""",
        old.execute("SELECT name, record FROM services ORDER BY id").fetchall(),
    )


def _worktrees(old: Connection, new: Connection) -> None:
    """Their folders are not restored, so their records must stay as new as they are."""
    for task, created_at, record, unlanded in old.execute(
        "SELECT id, created_at, record, unlanded FROM tasks LEFT JOIN worktrees ON task = id"
    ).fetchall():
        if new.execute("SELECT 1 FROM tasks WHERE id = ? AND created_at = ?", (task, created_at)).fetchone():
            new.execute("DELETE FROM worktrees WHERE task = ?", (task,))
            if record:
                new.execute(
                    "INSERT INTO worktrees (task, record, unlanded) VALUES (?, ?, ?)",
                    (task, record, unlanded),
                )


def _webhook_deliveries(old: Connection, new: Connection) -> None:
    """So that one which is sent again is still known to be a repeat."""
    for name, source, item, version, left_out, at in old.execute(
        """SELECT name, source, item, version, left_out, at
           FROM watches JOIN workflows ON workflows.id = workflow JOIN seen ON watch = watches.id
           WHERE source LIKE 'webhook-%'"""
    ).fetchall():
        if left_out is None:
            watch = watches.ensure(new, _workflow(new, name), source)
            watches.mark(new, watch.id, [watches.Mark(item, version, listed="[]")], at)


def _unhandled_events(old: Connection, new: Connection) -> None:
    """A source may never show them again, and a webhook's sender has been told that it was kept."""
    batches = defaultdict(list)
    for name, subject, source, item, title, in_doubt in old.execute(
        """SELECT name, events.subject, source, item, title,
                  flood IS NOT NULL OR failed IS NOT NULL
                  OR EXISTS (SELECT 1 FROM runs WHERE event = events.id AND outcome != 'queued')
           FROM events JOIN workflows ON workflows.id = workflow
           WHERE flood IS NOT NULL OR failed IS NOT NULL
              OR events.id IN (SELECT event FROM runs WHERE outcome IN ('queued', 'running', 'waiting'))
           ORDER BY events.id"""
    ).fetchall():
        workflow = _workflow(new, name)
        if not new.execute(
            """SELECT 1 FROM events WHERE workflow = ? AND subject = ?
               AND json_extract(item, '$.version') IS json_extract(?, '$.version')""",
            (workflow, subject, item),
        ).fetchone():
            columns = {"subject": subject, "source": source, "item": item, "title": title}
            batches[workflow, in_doubt].append(insert(new, "events", workflow=workflow, **columns))
    for (_, in_doubt), batch in batches.items():
        events.hold(new, batch, restored=bool(in_doubt))


def _workflow(db: Connection, name: str) -> int:
    found = workflows.named(db, name)
    return found.id if found else workflows.create(db, name)
