"""What transcripts say of the paths that were set aside."""

from sqlite3 import Connection

from rota.core.protocol.entries import Entry
from rota.store.entries import decode_or_note


def mentions(db: Connection, task: int) -> list[Entry]:
    rows = db.execute(
        """SELECT body FROM entries WHERE task = ? AND json_valid(body)
           AND (json_extract(body, '$.state.asides') IS NOT NULL OR body LIKE '%set aside%')""",
        (task,),
    )
    return [decode_or_note(body) for (body,) in rows]
