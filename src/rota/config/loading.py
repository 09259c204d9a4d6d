"""Deciding which tables are in force, so that a mistake costs only the table that holds it."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct, json

from rota.config.checking import BadTable, check_references, check_table, references
from rota.config.cross_checks import CrossChecker
from rota.config.documents import MOST_WORKFLOWS, TOO_MANY, Document, DocumentError, Locator
from rota.config.files import Files
from rota.config.tables import (
    KINDS,
    Config,
    ParsedWorkflow,
    Problem,
    RawTable,
    Settings,
    TableKey,
    header,
    title,
)
from rota.config.watching import conflicts, unknown_upstreams
from rota.config.written_limits import with_written_limits
from rota.core.paths import Paths


class Checked(NamedTuple):
    table: RawTable
    value: Struct


class Loader:
    """Remembers what it read, so that a reload costs only what changed."""

    def __init__(self, paths: Paths) -> None:
        self._paths, self._files = paths, Files(paths)
        self._checked: dict[TableKey, Checked] = {}
        self._zone: ZoneInfo | None = None

    def changed(self) -> bool:
        """Whether to load again. Cheap enough for every tick; see `Files.changed`."""
        return self._files.changed()

    def load(self, last_good: Mapping[TableKey, RawTable], *, local_zone: ZoneInfo) -> Config:
        """Bad input becomes `problems`. An unchanged workflow is the same object as last time."""
        if local_zone != self._zone:
            self._zone = local_zone
            self._checked = {
                key: checked
                for key, checked in self._checked.items()
                if not (isinstance(checked.value, ParsedWorkflow) and checked.value.timetable)
            }
        builder = ConfigBuilder(self._paths, last_good, local_zone, self._checked, Locator())
        config = builder.build(self._files.read())
        self._checked = builder.in_force
        return with_written_limits(config, str(self._paths.config_file)) if config.problems else config


class ConfigBuilder:
    """One pass from the files' contents to a `Config`."""

    def __init__(
        self,
        paths: Paths,
        last_good: Mapping[TableKey, RawTable],
        local_zone: ZoneInfo,
        checked_before: Mapping[TableKey, Checked],
        locator: Locator,
    ) -> None:
        self._last_good, self._zone, self._before, self._locator = (
            last_good,
            local_zone,
            checked_before,
            locator,
        )
        self.in_force: dict[TableKey, Checked] = {}
        self._referable: set[TableKey] = set()  # All but the workflows, which are many.
        self._problems: list[Problem] = []
        self._kept: list[RawTable] = []
        self._cross_checker = CrossChecker(paths)

    def build(self, files: Mapping[str, Document | Problem]) -> Config:
        written = self._gather(files)
        for kind in KINDS:
            for table in self._within_limit(written[kind]):
                self._admit(table)
            for problem in self._problems:
                if problem.kind == kind and problem.name is not None:
                    self._keep((kind, problem.name))
        self._resolve_conflicts()
        # Only now, so that a table that was deleted cannot make a new reference to it valid.
        for table in self._kept:
            for _, needed in references(table):
                self._keep(needed)
        return self._config()

    def _gather(self, files: Mapping[str, Document | Problem]) -> dict[str, dict[str, RawTable]]:
        written: dict[str, dict[str, RawTable]] = defaultdict(dict)
        broken = {file: result for file, result in files.items() if isinstance(result, Problem)}
        self._problems += broken.values()
        if broken:
            for key, table in self._last_good.items():
                if table.file in broken or os.path.dirname(table.file) in broken:
                    self._keep(key)
        duplicates = []
        for document in files.values():
            if isinstance(document, Document):
                self._problems += map(self._locator.locate, document.errors)
                for table in document.tables:
                    if duplicate := self._place(table, written[table.kind]):
                        duplicates.append(duplicate)
        for duplicate in duplicates:
            kept = self.in_force.get((duplicate.kind, duplicate.name))
            self._report_duplicate(duplicate, kept.table if kept else written[duplicate.kind][duplicate.name])
        return written

    def _place(self, table: RawTable, others: dict[str, RawTable]) -> RawTable | None:
        """Of two tables with one name, return the loser. The one already in force wins, or else the first."""
        key = table.kind, table.name
        if key in self.in_force:
            return table
        first = others.setdefault(table.name, table)
        if first is table:
            return None
        if key in self._last_good and self._last_good[key].file == table.file:
            others[table.name] = table
            return first
        return table

    def _report_duplicate(self, duplicate: RawTable, winner: RawTable) -> None:
        line = self._locator.line(winner.file, header(winner.kind, winner.name))
        reason = f"It is already defined at {winner.file}:{line}. Rename or remove one of them."
        self._report(DocumentError.of(duplicate, None, f"{title(duplicate.kind, duplicate.name)}: {reason}"))

    def _within_limit(self, tables: dict[str, RawTable]) -> list[RawTable]:
        if len(tables) <= MOST_WORKFLOWS:
            return list(tables.values())
        newcomers_last = sorted(tables.values(), key=lambda new: (new.kind, new.name) not in self._last_good)
        excess = newcomers_last[MOST_WORKFLOWS]
        self._report(DocumentError(excess.file, header(excess.kind, excess.name), TOO_MANY))
        return newcomers_last[:MOST_WORKFLOWS]

    def _admit(self, table: RawTable) -> None:
        try:
            checked = self._check(table)
            check_references(table, self._referable, self._cross_checker.settings)
            if table.kind == "settings":  # An overall cap stays in force even if some model does not fit it.
                self._put_in_force(checked)
            self._cross_checker.check(table, checked.value)
        except BadTable as error:
            self._report(DocumentError.of(table, error.key, str(error), error.within))
        else:
            self._put_in_force(checked)

    def _resolve_conflicts(self) -> None:
        """Last good versions are judged too: a change elsewhere can put a stranger's text in front of one."""
        fell_back = {table.name for table in self._kept if table.kind == "workflow"}
        staying = {name for kind, name in self._last_good if kind == "workflow"}
        while True:
            workflows = {
                name: value
                for (_, name), (_, value) in self.in_force.items()
                if isinstance(value, ParsedWorkflow)
            }
            errors = conflicts(workflows, self._cross_checker.settings, self._cross_checker.agents)
            orphaned = unknown_upstreams(workflows, staying)
            errors |= {name: error for name, error in orphaned.items() if name not in fell_back}
            if not errors:
                return
            # An edited workflow falls back first, which may be all that the others need.
            edited = [
                name for name in errors if workflows[name].table != self._last_good.get(("workflow", name))
            ]
            for name in edited or errors:
                table = self.in_force.pop(("workflow", name)).table
                if name not in fell_back:
                    fell_back.add(name)
                    self._report(DocumentError.of(table, errors[name].key, str(errors[name])))
                    self._keep(("workflow", name))

    def _put_in_force(self, checked: Checked) -> None:
        self.in_force[checked.table.kind, checked.table.name] = checked
        if checked.table.kind != "workflow":
            self._referable.add((checked.table.kind, checked.table.name))
        self._cross_checker.learn(checked.table.name, checked.value)

    def _keep(self, key: TableKey) -> None:
        """Fall back on the last good version."""
        if key in self.in_force or key not in self._last_good or key[0] not in KINDS:
            return
        try:
            self._put_in_force(self._check(self._last_good[key]))
        except BadTable:
            return  # It was good for another version of Rota. What made it fall back is reported.
        self._kept.append(self._last_good[key])

    def _check(self, table: RawTable) -> Checked:
        before = self._before.get((table.kind, table.name))
        # Compared as JSON, because Python holds `1 == True`.
        if before and (before.table is table or json.encode(before.table) == json.encode(table)):
            return before
        return Checked(table, check_table(table, self._zone))

    def _report(self, error: DocumentError) -> None:
        self._problems.append(self._locator.locate(error))

    def _config(self) -> Config:
        values: dict[str, dict[str, Any]] = defaultdict(dict)
        for (kind, name), checked in self.in_force.items():
            values[kind][name] = checked.value
        return Config(
            settings=values["settings"].get("", Settings()),
            temporal=values["temporal"].get(""),
            models=values["model"],
            mcp=values["mcp"],
            agents=values["agent"],
            channels=values["channel"],
            services=values["service"],
            workflows=values["workflow"],
            tables={key: checked.table for key, checked in self.in_force.items()},
            problems=sorted(self._problems, key=lambda problem: (problem.file, problem.line)),
        )
