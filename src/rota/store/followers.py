"""The sources that follow a workflow."""

from sqlite3 import Connection

from rota.store.watches import Watch


def of(db: Connection, leader: str) -> list[Watch]:
    clause = "WHERE in_use AND json_extract(settings, '$.name') = ? AND source LIKE '%workflow-%'"
    return Watch.select(db, clause, leader)


def latest_revision(db: Connection, workflow: int) -> int | None:
    """Even of one that is not defined now."""
    revision: int | None = db.execute(
        """SELECT max(id) FROM revisions
           WHERE kind = 'workflow' AND name = (SELECT name FROM workflows WHERE id = ?)""",
        (workflow,),
    ).fetchone()[0]
    return revision
