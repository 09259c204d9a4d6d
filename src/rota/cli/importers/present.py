"""Recognising the entries that Rota has already."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rota.cli.importers.entries import Entry
from rota.config.files import is_config_name
from rota.config.tables import Config, TableKey
from rota.config.text_files import BadFile, read_text
from rota.core.paths import Paths

_MARKED = r"""(?m)^[ \t]*\[(workflow|service)\.["']?([\w.-]+)["']?\][ \t]*# imported (\w+)"""


def marked(table: str, origin: str) -> str:
    """The mark is on the header's line, so it lasts through edits and renames, and goes with the table."""
    return table.replace("\n", f"  # imported {origin}\n", 1)


def already_present(entries: list[Entry], paths: Paths, config: Config) -> dict[int, TableKey]:
    """The table for each entry that has one, by the entry's index. No table stands for two entries."""
    by_origin, by_work = defaultdict(list), defaultdict(list)
    for kind, name, origin in _marks(paths):
        by_origin[origin].append((kind, name))
    has_mark = {key for keys in by_origin.values() for key in keys}
    for key, table in config.tables.items():
        by_work[table.kind, _work(table.keys)].append(key)

    def unchanged(entry: Entry) -> list[TableKey]:
        own = set(by_origin[entry.origin])
        return [key for key in by_work[entry.kind, _work(entry.keys)] if key in own]

    def edited(entry: Entry) -> list[TableKey]:
        return by_origin[entry.origin]

    def unmarked(entry: Entry) -> list[TableKey]:
        return [key for key in by_work[entry.kind, _work(entry.keys)] if key not in has_mark]

    found: dict[int, TableKey] = {}
    taken: set[TableKey] = set()
    for candidates in (unchanged, edited, unmarked):
        for index, entry in enumerate(entries):
            free = (key for key in candidates(entry) if key not in taken)
            if index not in found and (match := next(free, None)):
                found[index] = match
                taken.add(match)
    return found


def differs(entry: Entry, keys: dict[str, Any]) -> bool:
    return _work(entry.keys) != _work(keys)


def _work(keys: dict[str, Any]) -> str:
    return json.dumps(keys | {"description": "", "start_paused": True}, sort_keys=True)


def _marks(paths: Paths) -> Iterator[tuple[str, str, str]]:
    """Read from the text, so that a file with a mistake in it still counts."""
    others = sorted(path for path in paths.workflow_files.glob("*") if is_config_name(path.name))
    for path in (paths.config_file, *others):
        with suppress(BadFile):
            yield from re.findall(_MARKED, read_text(str(path)))
