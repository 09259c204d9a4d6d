"""Telling which stored source each of a workflow's source tables is, through any edit.

A source is named once. Its cursor, its seen marks and its subjects hang on that name, so no edit moves them.
"""

from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from hashlib import sha256
from itertools import count
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import json

from rota.config.tables import Workflow
from rota.connectors.registry import SourceTable
from rota.store import watches
from rota.store.rows import Unreadable, from_json, to_json
from rota.store.watches import Watch

_GATHERED = "gather-"


class Use(NamedTuple):
    """What a workflow gathers from a source is kept apart from what it watches there."""

    table: SourceTable
    gathers: bool = False

    @property
    def prefix(self) -> str:
        return f"{_GATHERED if self.gathers else ''}{self.table.kind}-"

    @property
    def first_name(self) -> str:
        keys = {key: getattr(self.table, key) for key in self.table.named_after}
        return self.prefix + sha256(json.encode(keys, order="sorted")).hexdigest()[:10]


def name_sources(db: Connection, workflow: int, keys: Workflow) -> dict[Use, str]:
    """Record the sources that the workflow has now, and return their names."""
    uses = [*(Use(table) for table in keys.watch), *(Use(table, gathers=True) for table in keys.gather)]
    stored, names = watches.of_workflow(db, workflow), dict[Use, str]()
    pairs = [(score, use, watch) for use in uses for watch in stored if (score := _likeness(use, watch))]
    for _, use, watch in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if use not in names and watch.source not in names.values():
            names[use] = watch.source
    for use in uses:
        if use not in names:
            taken = {*names.values(), *(watch.source for watch in stored)}
            names[use] = next(name for name in _names_for(use) if name not in taken)
        watches.put_in_use(db, watches.ensure(db, workflow, names[use]), to_json(use.table))
    for watch in stored:
        if watch.in_use and watch.source not in names.values():
            watches.put_out_of_use(db, watch.id)
    return names


def stored_table(text: str, what: str) -> SourceTable:
    return from_json(text, SourceTable, what)  # type: ignore[type-abstract]


def _likeness(use: Use, watch: Watch) -> tuple[float, bool, float] | None:
    """None unless the table is that source, or could be an edit of it. The likeliest is the greatest."""
    if not watch.source.startswith(use.prefix):
        return None
    before = None
    with suppress(Unreadable):  # Then it goes by its name alone.
        before = stored_table(watch.settings, "a source") if watch.settings else None
    if before.reads_the_same_as(use.table) if before else watch.source == use.first_name:
        likeness = 2.0
    elif not watch.in_use or use.table.identity != (before.identity if before else ()):
        return None
    else:
        likeness = SequenceMatcher(None, watch.settings or "", to_json(use.table)).ratio()
    return likeness, watch.in_use, watch.checked_at or 0


def _names_for(use: Use) -> Iterator[str]:
    yield use.first_name
    yield from (f"{use.first_name}-{number}" for number in count(2))
