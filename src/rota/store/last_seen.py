"""When the person last had Rota open."""

from sqlite3 import Connection

from rota.core.clock import Instant
from rota.core.durations import MINUTE

LONGEST_PAUSE = 30 * MINUTE  # After this long away, coming back counts as a new visit.


def previous_end(db: Connection, now: Instant) -> Instant:
    """When the visit before this one ended, or 0 during the first."""
    last_seen, ended = db.execute("SELECT last_look, previous_end FROM visits").fetchone() or (0, 0)
    return float(last_seen if now - last_seen > LONGEST_PAUSE else ended)


def record_seen(db: Connection, now: Instant) -> None:
    db.execute("REPLACE INTO visits VALUES (1, ?, ?)", (now, previous_end(db, now)))
