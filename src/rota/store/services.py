"""What must outlast the daemon about each service."""

from sqlite3 import Connection
from typing import Literal

import msgspec

from rota.core.actors import ROTA
from rota.core.clock import Instant
from rota.store.rows import Unreadable, from_json, insert, to_json, update


class DesiredState(msgspec.Struct, frozen=True):
    """What was last asked of a service, and in which circumstances."""

    what: Literal["start", "stop", "pause"]
    actor: str
    at: Instant
    enabled: bool
    boot: str


class ServiceRecord(msgspec.Struct, frozen=True):
    wish: DesiredState | None = None
    alive: bool = False  # Committed before a process starts, so that a crash cannot hide one.
    pid: int | None = None
    spawned_at: Instant | None = None


def every(db: Connection) -> dict[str, tuple[int, ServiceRecord]]:
    rows = db.execute("SELECT name, id, record FROM services")
    return {name: (service, _record(text)) for name, service, text in rows}


def _record(text: str) -> ServiceRecord:
    try:
        return from_json(text, ServiceRecord, "a service")
    except Unreadable:  # The person may have stopped it, and its process may be alive.
        return ServiceRecord(DesiredState("pause", ROTA.name, 0, enabled=False, boot=""), alive=True)


def create(db: Connection, name: str, record: ServiceRecord) -> int:
    return insert(db, "services", name=name, record=to_json(record))


def save(db: Connection, service: int, record: ServiceRecord) -> None:
    update(db, "services", service, record=to_json(record))
