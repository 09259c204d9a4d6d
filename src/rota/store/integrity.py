"""Checking a whole database file, through a connection that cannot write."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from rota.store import (
    definitions,
    deliveries,
    devices,
    events,
    ledger,
    positions,
    questions,
    runs,
    tasks,
    turns,
    watches,
    workflows,
)
from rota.store.database import MIGRATIONS
from rota.store.rows import Unreadable, from_json, lenient_text

_ROWS = (
    workflows.WorkflowRow,
    definitions.Revision,
    positions.Position,
    runs.Run,
    watches.Watch,
    events.Event,
    tasks.Task,
    turns.Turn,
    questions.Question,
    ledger.Day,
    deliveries.Delivery,
    devices.Device,
    devices.Passkey,
)
_KEYS = {"days": "day", "positions": "workflow", "worktrees": "task"}  # The rest have an `id`.

Bad = tuple[str, object, list[str]]
"""A table, the key of one of its rows, and the columns that cannot be read."""


class JsonColumn(NamedTuple):
    table: str
    name: str
    shape: Any
    only: str = "true"


def reading(database: Path) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, isolation_level=None)
    db.text_factory = lenient_text
    return closing(db)


def check_pages(db: sqlite3.Connection) -> None:
    """Raises as SQLite does when it meets damage."""
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        error = sqlite3.DatabaseError(verdict.splitlines()[-1])
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def is_migrated(db: sqlite3.Connection) -> bool:
    """Whether it has exactly the tables that this Rota reads."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version == len(list(MIGRATIONS.glob("*.sql")))


def bad_rows(db: sqlite3.Connection) -> Iterator[Bad]:
    for kind in _ROWS:
        key = kind.__struct_fields__.index(_KEYS.get(kind.table, "id"))
        for row in kind.unconverted(db, ""):
            if bad := kind.bad_columns(row):
                yield kind.table, row[key], [field.name for field in bad]


def bad_json(db: sqlite3.Connection, columns: Iterable[JsonColumn]) -> Iterator[Bad]:
    for table, name, shape, only in columns:
        key = _KEYS.get(table, "id")
        for row, text in db.execute(f"SELECT {key}, {name} FROM {table} WHERE {name} IS NOT NULL AND {only}"):
            try:
                from_json(text, shape, table)
            except Unreadable:
                yield table, row, [name]


def owner_of(db: sqlite3.Connection, table: str, row: object) -> str:
    """The workflow, task or service that the row belongs to, where it says."""
    if table == "days":
        return ""
    cursor = db.execute(f"SELECT * FROM {table} WHERE {_KEYS.get(table, 'id')} = ?", (row,))
    values = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
    task = values.get("task")
    found = db.execute(
        "SELECT name FROM workflows WHERE id = coalesce(?, (SELECT workflow FROM tasks WHERE id = ?))",
        (values.get("workflow"), task),
    ).fetchone()
    if found:
        return f"workflow {found[0]}"
    return f"task {task}" if task else str(values.get("name", ""))
