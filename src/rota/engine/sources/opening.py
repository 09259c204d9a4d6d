"""Opening a workflow's sources."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any

from msgspec import structs

from rota.config.tables import Workflow, named_files
from rota.connectors.registry import SourceTable
from rota.connectors.source import Item, Listing, Means, Source
from rota.core.clock import Clock
from rota.core.deadlines import within
from rota.core.durations import MINUTE, say_duration
from rota.core.errors import NotFound, RotaError
from rota.core.paths import Paths
from rota.engine.catalog import Catalog, Definition
from rota.engine.sources.missing_keys import require_key
from rota.engine.sources.naming import Use, name_sources
from rota.execution.checks import Check, launching
from rota.execution.disks import wait_for_disks
from rota.execution.environment import surroundings
from rota.sandbox.allowances import SOURCES
from rota.store import watches
from rota.store.database import Store, StoreError
from rota.system.process.spawning import Launch, Listener, Spawner
from rota.system.process.survivors import MARK_VARIABLE

LONGEST_CHECK = 10 * MINUTE

_MARK_PREFIX = "source-"


def marks_left(paths: Paths) -> list[str]:
    """Those of the programs that were listing items at a crash. A check has no record, so each is a file."""
    return [os.path.abspath(file) for file in paths.scratch.glob(f"{_MARK_PREFIX}*")]


class Sources:
    def __init__(self, paths: Paths, store: Store, clock: Clock, catalog: Catalog, spawner: Spawner) -> None:
        self._paths, self._store, self._clock = paths, store, clock
        self._catalog, self._spawner = catalog, spawner
        self._names: dict[tuple[int, Use], str] = {}  # Earlier tables stay, for work that began under them.
        self._named: dict[int, Definition] = {}
        catalog.reloaded.listen(self._follow_catalog_if_possible)

    def name_of(self, definition: Definition, table: SourceTable, *, gathers: bool = False) -> str:
        """What its cursor, its seen marks and its subjects are stored under."""
        if self._named is not self._catalog.by_id:
            self._follow_catalog()
        use = Use(table, gathers)
        return self._names.get((definition.id, use)) or use.first_name

    def subject_of(self, definition: Definition, table: SourceTable, item: Item) -> str:
        return f"{self.name_of(definition, table)}:{item.identity}"

    def watched_for(self, definition: Definition, subject: str) -> SourceTable | None:
        """The source that a subject came from, as it is defined now."""
        name, tables = subject.partition(":")[0], definition.workflow.watch
        return next((table for table in tables if self.name_of(definition, table) == name), None)

    async def open(self, table: SourceTable, workflow: int, keys: Workflow) -> Source[Any]:
        @asynccontextmanager
        async def for_a_program(command: Sequence[str], tell: Listener) -> AsyncIterator[Launch]:
            # Sources are checked here, and the folder of a workflow with run_on is somewhere else.
            here = structs.replace(keys, workdir=None, env_file=None) if keys.run_on else keys
            around = surroundings(self._paths, self._catalog.equipment, here, None)
            named = named_files(self._catalog.config)
            check = Check(
                SOURCES,
                here,
                tuple(command),
                around.folder,
                os.environ,
                around.variables,
                named,
                tuple(self._catalog.config.env_files),
                outside_text=True,
            )
            self._paths.scratch.mkdir(mode=0o700, exist_ok=True)
            with NamedTemporaryFile(prefix=_MARK_PREFIX, dir=self._paths.scratch) as mark:
                marked = check._replace(variables={**check.variables, MARK_VARIABLE: mark.name})
                async with launching(self._paths, marked, tell) as launch:
                    yield launch

        cache = self._paths.state / "sources" / str(workflow)
        means = Means(
            self._catalog.equipment.keychain,
            self._clock,
            self._spawner,
            self._store,
            workflow,
            cache,
            for_a_program,
        )
        return await asyncio.to_thread(table.open, means)

    async def check(
        self, table: SourceTable, definition: Definition, cursor: dict[str, Any] | None
    ) -> Listing:
        if table.program:
            await wait_for_disks(definition.workflow)
        source = await self.open(table, definition.id, definition.workflow)
        too_slow = RotaError(f"Checking {table.describe()} took more than {say_duration(LONGEST_CHECK)}.")
        try:
            async with within(self._clock, LONGEST_CHECK, too_slow):
                return await source.check(cursor)
        except NotFound:
            require_key(self._catalog.equipment.keychain, definition.workflow, table)
            raise

    async def look(self, table: SourceTable, definition: Definition) -> list[Item]:
        """All that a watched source holds now, whatever has been seen."""
        watch = watches.find(self._store.db, definition.id, self.name_of(definition, table))
        source = await self.open(table, definition.id, definition.workflow)
        cursor = source.rewound(watch.position or {}) if watch and watch.cursor else None
        return (await self.check(table, definition, cursor)).items

    def _follow_catalog_if_possible(self) -> None:
        with suppress(StoreError):  # Whoever needs a name tries again.
            self._follow_catalog()

    def _follow_catalog(self) -> None:
        before = self._names, self._named
        with self._store.transaction() as db:
            self._store.on_rollback(partial(self._set_names, *before))
            names = {
                (each.id, use): name
                for each in self._catalog.by_id.values()
                if self._named.get(each.id) is not each
                for use, name in name_sources(db, each.id, each.workflow).items()
            }
            self._set_names(self._names | names, self._catalog.by_id)

    def _set_names(self, names: dict[tuple[int, Use], str], named: dict[int, Definition]) -> None:
        self._names, self._named = names, named
