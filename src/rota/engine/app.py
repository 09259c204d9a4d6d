"""Wiring and the tick."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from rota.config.tables import Config
from rota.core import agent_folders, programs
from rota.core.clock import Clock, Timer
from rota.core.errors import Invalid
from rota.core.paths import Paths
from rota.core.signal import Signal
from rota.engine.after_restore import resume_after_restore
from rota.engine.budget import Treasury
from rota.engine.catalog import Catalog
from rota.engine.delivery.carriers import carriers
from rota.engine.delivery.notices import Herald
from rota.engine.delivery.worker import Courier
from rota.engine.pruning import Pruner
from rota.engine.quarantine import Asides
from rota.engine.runs.dispatcher import Dispatcher
from rota.engine.runs.execution import Executor
from rota.engine.runs.history import History
from rota.engine.runs.recovery import recover, waiting_flights
from rota.engine.scheduler import Scheduler, current_boot
from rota.engine.services.service import Grounds
from rota.engine.services.supervisor import Supervisor
from rota.engine.sources.opening import Sources
from rota.engine.turns.active import ActiveWork
from rota.engine.turns.conversations import Conversations
from rota.engine.turns.execution import Conductor
from rota.engine.turns.questions import Waits
from rota.engine.turns.runner_requests import Drafts, Exchange
from rota.engine.turns.specs import Briefer
from rota.engine.turns.worktrees import Worktrees
from rota.engine.watcher import Watcher
from rota.engine.workers import Absences
from rota.execution.checks import sweep_interrupted
from rota.execution.local import LocalBackend
from rota.execution.remote.backend import Backends
from rota.execution.remote.pool import Fleet
from rota.execution.resources import Equipment
from rota.execution.runners import Runners
from rota.secrets.keychain import Keychain
from rota.store import tasks, turns
from rota.store.database import Store, StoreError
from rota.store.history import is_working
from rota.system.desktop import Vigil
from rota.system.process.logs import RunLogs
from rota.system.process.spawning import Spawner
from rota.system.terminal.screen import Screens

log = logging.getLogger(__name__)

TICK = 5  # No timer is longer, because none can be trusted across the computer's sleep.


class Engine:
    def __init__(self, paths: Paths, clock: Clock, boot: Callable[[], str] = current_boot) -> None:
        self.paths, self.clock = paths, clock
        self.store = store = Store(paths.database)
        with suppress(OSError, Invalid):  # Each is listed again before an agent next works there.
            agent_folders.remember(tasks.workdirs(store.db))
        programs.clean_own_environment()
        self.keychain = Keychain(paths, clock)
        self.equipment = equipment = Equipment(paths, self.keychain, Config())
        self.catalog = catalog = Catalog(paths, store, clock, equipment)
        self.logs = RunLogs(paths.run_logs)
        self.spawner = spawner = Spawner(clock)
        boot = cache(boot)
        self._history = History(store, clock, self.logs)
        self.sources = sources = Sources(paths, store, clock, catalog, spawner)
        self.treasury = treasury = Treasury(store, clock, catalog)
        self.worktrees = worktrees = Worktrees(paths, store, clock, spawner)
        self.briefer = briefer = Briefer(catalog)
        self.drafts, self.waits = Drafts(), Waits(store, clock)

        self.runners = runners = Runners(paths, clock, spawner, self._max_agents, worktrees.tidy)
        self.fleet = fleet = Fleet(clock, equipment)
        backends = Backends(LocalBackend(paths, equipment, spawner, runners), fleet, equipment)
        self.active = active = ActiveWork(self._max_agents, fleet)
        # An open turn is swept as it is recovered, once its processes have gone.
        sweep_interrupted(paths, {turn.task for turn in turns.still_open(store.db)})

        exchange = partial(Exchange, store, clock, catalog, briefer, treasury, self.drafts)
        self.conductor = conductor = Conductor(
            paths, store, clock, catalog, briefer, self.waits, worktrees, runners, active, backends, exchange
        )
        self.conversations = Conversations(store, clock, catalog, briefer, treasury, active, conductor)
        executor = Executor(
            paths, store, clock, catalog, sources, treasury, worktrees, backends, self.logs, conductor
        )
        self.dispatcher = Dispatcher(store, clock, catalog, treasury, fleet, active, executor, self._history)
        self.scheduler = Scheduler(store, clock, catalog, self.dispatcher, boot)
        self.watcher = Watcher(store, clock, catalog, sources, self.dispatcher)
        self.services = Supervisor(Grounds(paths, store, clock, catalog, spawner, Signal()), boot)
        self.screens = Screens(clock)
        self.herald = Herald(store, clock, catalog, lambda: self.console)
        self.courier = Courier(store, clock, carriers(store, clock, catalog, sources, self.herald))
        self.asides = Asides(paths, store)
        self.pruner = Pruner(paths, store, clock, catalog, worktrees, runners)
        self._vigil = Vigil()
        self._absences = Absences(store, clock, fleet, self._queue_of)
        self.console: str | None = None  # The base URL for links in notices. The server sets it.

        self.editing = asyncio.Lock()  # Held while files and the store may disagree.
        self.stop_asked = asyncio.Event()
        self.started_at = self.last_tick = clock.now()
        self._ticker: Timer | None = None
        self._alarm: Timer | None = None
        self._told: str | None = None

    async def start(self) -> None:
        self.asides.upgrade()
        await asyncio.gather(
            recover(
                self.paths, self.store, self.clock, self.catalog, self.logs, self._history, self.conductor
            ),
            self.services.recover(),
        )
        shutil.rmtree(self.paths.scratch, ignore_errors=True)
        await self.keychain.open()
        await self.catalog.reload()
        resume_after_restore(self.store, self.catalog, self.sources, self.dispatcher)
        self.catalog.reloaded.listen(self._look)
        self.catalog.reloaded.listen(self.active.slot_freed.send)
        self.catalog.reloaded.listen(lambda: self._guarded(self.services.reconcile))
        self.catalog.reloaded.listen(lambda: self._guarded(self.watcher.look))
        for flight in waiting_flights(self.store):
            self.dispatcher.launch(flight)
        self.conversations.take_up_what_waits()
        self.courier.start()
        self._tick()

    async def reload(self) -> None:
        async with self.editing:
            await self.catalog.reload()

    async def refresh(self) -> None:
        """For someone who saves a file and tries it at once, before the next tick."""
        async with self.editing:
            if self.catalog.is_stale():
                await self.catalog.reload()

    async def close(self) -> None:
        self.stop_asked.set()
        for timer in (self._ticker, self._alarm):
            if timer:
                timer.cancel()
        self.store.recover()
        await self.watcher.close()
        self.dispatcher.close()
        await asyncio.gather(self.active.close(), self.services.close())
        await asyncio.gather(self.runners.close(), self.fleet.close())
        await self.courier.close()
        await self.pruner.close()
        await self._vigil.close()

    def _max_agents(self) -> int:
        return self.catalog.config.settings.max_agents

    def _queue_of(self, workflow: int) -> str | None:
        definition = self.catalog.by_id.get(workflow)
        return definition.workflow.run_on if definition else None

    def _tick(self) -> None:
        self._ticker = self.clock.call_later(TICK, self._tick)
        self.last_tick = self.clock.now()
        self.store.recover()
        if not self.editing.locked():
            self._guarded(self.catalog.refresh)
        self._look()
        self.dispatcher.reconsider_soon()
        self._guarded(self.watcher.look)
        self._guarded(self.services.reconcile)
        self._guarded(self._absences.look)
        self._guarded(self.pruner.look)
        self._guarded(lambda: self._vigil.look(busy=is_working(self.store.db)))

    def _look(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self.stop_asked.is_set() or not self._guarded(self.scheduler.look):
            return
        if (due := self.scheduler.earliest) is not None and (wait := due - self.clock.now()) <= TICK + 1:
            self._alarm = self.clock.call_punctually(max(wait, 0), self._look)

    def _guarded(self, step: Callable[[], None]) -> bool:
        """Whatever fails is tried again at the next tick."""
        try:
            with self.store.minding_damage():
                step()
        except StoreError as error:
            if self._told != str(error):
                log.error("%s", error)
            self._told = str(error)
        except Exception:
            log.exception("Unexpected error")
        else:
            self._told = self.store.trouble and self._told
            return True
        return False
