"""What transcripts say of the paths that were set aside."""

from sqlite3 import Connection

from msgspec import json

from rota.protocol.entries import Entry


def mentions(db: Connection, task: int) -> list[Entry]:
    rows = db.execute(
        """SELECT body FROM entries WHERE task = ?
           AND (json_extract(body, '$.state.asides') IS NOT NULL OR body LIKE '%set aside%')""",
        (task,),
    )
    return [json.decode(body, type=Entry) for (body,) in rows]
