"""Which of an agent's writes can still be undone."""

from sqlite3 import Connection

from rota.core.protocol.entries import Change
from rota.store.rows import NO_END, from_json


def undoable(db: Connection, task: int, path: str | None = None) -> list[tuple[int, Change]]:
    """Those of the latest turn that has any, newest first, each with its entry's id."""
    rows = db.execute(
        """WITH standing AS (
               SELECT entry, turn FROM changes INDEXED BY changes_to_undo
               WHERE task = ?1 AND NOT undone AND entry > ?3
                 AND (?2 IS NULL OR path = ?2 OR substr(path, -length(?2) - 1) = '/' || ?2)
           )
           SELECT entry, body FROM standing JOIN entries ON id = entry
           WHERE standing.turn = (SELECT max(turn) FROM standing) ORDER BY entry DESC""",
        (task, path, limit(db, task)),
    )
    return [(number, from_json(body, Change, f"a write of task {task}")) for number, body in rows]


def mark_undone(db: Connection, entry: int) -> None:
    db.execute("UPDATE changes SET undone = 1 WHERE entry = ?", (entry,))


def limit(db: Connection, task: int) -> int:
    """Only writes in later entries can be undone."""
    return int(db.execute("SELECT undo_after FROM tasks WHERE id = ?", (task,)).fetchone()[0])


def make_final(db: Connection, task: int, *, before_turn: int = NO_END) -> None:
    """The writes so far can no longer be undone."""
    db.execute(
        """UPDATE tasks SET undo_after = coalesce((
               SELECT max(entry) FROM changes INDEXED BY changes_to_undo
               WHERE task = ?1 AND NOT undone AND entry > undo_after AND turn < ?2
           ), undo_after) WHERE id = ?1""",
        (task, before_turn),
    )
