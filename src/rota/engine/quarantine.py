"""Settling what was set aside, or left in doubt, outside any turn."""

import asyncio
import json
import re
from functools import partial
from sqlite3 import Connection

from rota.core.actors import Actor, Level
from rota.core.errors import Forbidden, NotFound, Refused
from rota.core.paths import Paths
from rota.core.protocol.entries import Note, Progress, unanswered_calls
from rota.core.text import printable
from rota.sandbox.quarantine import Quarantine, QuarantineItem
from rota.sandbox.upgrading import Origin, adopt
from rota.store import entries, turns
from rota.store.database import Store
from rota.store.entries import mentions

PREFIX = "a"

_OLD_NOTE = (
    r"(?s)(?:A command that was cut short had changed|Set aside what an interrupted command made:) (.*?)"
    r"\.(?: That was set aside\.)?"
)


class QuarantineService:
    def __init__(self, paths: Paths, store: Store) -> None:
        self._paths, self._store, self._quarantine = paths, store, Quarantine(paths.aside)
        self._settling = asyncio.Lock()

    def upgrade(self) -> None:
        adopt(self._quarantine, self._paths.task_folder(0).parent, partial(_origins, self._store.db))

    def waiting(self) -> list[QuarantineItem]:
        """Less those that a turn is asking about."""
        return [item for item in self._quarantine.unsettled() if not self._is_asked(item)]

    async def settle(self, reference: str, actor: Actor, *, keep: bool) -> str:
        if actor.level < Level.OWNER:
            raise Forbidden("Only the owner may settle this.")
        async with self._settling:
            item = next((item for item in self.waiting() if PREFIX + item.id == reference), None)
            if item is None:
                raise NotFound(f"Nothing called {reference[:40]!r} waits for you.")
            try:
                return printable(await asyncio.to_thread(self._settle, item, keep))
            except OSError as error:
                raise Refused(f"Cannot settle {reference}: {error}") from None
            finally:
                self._store.changed.send()

    def _settle(self, item: QuarantineItem, keep: bool) -> str:
        if keep:
            self._quarantine.accept(item)
            return f"{'Put back' if item.stored else 'Kept'} {item.path}."
        if item.stored:
            self._quarantine.delete(item)
            return f"Deleted {item.stored}."
        moved = PREFIX + self._quarantine.set_aside(item._replace(announced=True)).id
        return (
            f"Set aside {item.path}. `rota allow {moved}` puts it back, and `rota deny {moved}` deletes it."
        )

    def _is_asked(self, item: QuarantineItem) -> bool:
        db = self._store.db
        if not (item.call and (turn := turns.open_in(db, item.task))):
            return False
        return any(call.id == item.call for call in unanswered_calls(entries.since_last_reply(db, turn)))


def _origins(db: Connection, task: int) -> list[Origin]:
    found = []
    for entry in mentions(db, task):
        if isinstance(entry, Progress) and "asides" in entry.state:
            quarantine = json.loads(entry.state["asides"])
            found += [Origin(path, stored, link, entry.call) for path, stored, link in quarantine]
        elif isinstance(entry, Note) and (said := re.fullmatch(_OLD_NOTE, entry.text)):
            found += map(Origin, re.split(r"(?:,| and) (?=/)", said[1]))
    return found
