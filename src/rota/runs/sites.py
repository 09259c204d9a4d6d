"""Where a run's processes work: on this computer, or on a worker."""

import os
from abc import ABC, abstractmethod
from contextlib import ExitStack
from datetime import datetime

from msgspec.structs import replace

from rota.config.agents import own_variables
from rota.config.tables import Command, argv, named_files, reads_outside_text
from rota.core import programs, providers
from rota.core.redaction import secret_values
from rota.guard.allowances import PRECHECK
from rota.process.spawning import Launch, Listener, Spawner
from rota.process.survivors import MARK_VARIABLE
from rota.runs.flight import Flight
from rota.runs.terminal.folders import PrivateFolders
from rota.store import runs, turns
from rota.turns.backstage import Backstage
from rota.worksite.checks import Check, Errors, launching, sweep_interrupted
from rota.worksite.errands import Spawn
from rota.worksite.specs import hand_over
from rota.worksite.surroundings import Given, Surroundings, file_for_run, mark, surroundings


class Site(ABC):
    """What the processes of one run share."""

    def __init__(self, backstage: Backstage, flight: Flight, around: Surroundings) -> None:
        self._backstage, self._flight = backstage, flight
        due = datetime.fromtimestamp(int(flight.request.due or backstage.clock.now()), backstage.catalog.zone)
        self.secrets = around.secrets
        self.ended_by_itself = False  # Its latest process did, whether or not a halt came afterwards.
        self.variables = {
            **around.variables,
            "ROTA_WORKFLOW": flight.definition.name,
            "ROTA_RUN": str(flight.run),
            "ROTA_DUE": due.isoformat(),
            MARK_VARIABLE: mark(backstage.paths, "run", flight.run),
        }

    @property
    def _reads_outside_text(self) -> bool:
        return reads_outside_text(self._flight.definition.workflow, self._backstage.catalog.config.workflows)

    @abstractmethod
    async def reach(self) -> None:
        """Return once work can start there, or on a halt."""

    @abstractmethod
    def give_file(self, variable: str, data: Given) -> None:
        """Later processes find its path in the variable."""

    @abstractmethod
    async def run(
        self, command: Command, on_output: Listener, on_errors: Listener | None, *, tty: bool
    ) -> int:
        """Return its exit code, once all its processes have gone."""

    @abstractmethod
    async def precheck(self, command: Command, on_output: Listener, on_errors: Listener) -> int:
        """As `run`, but in the sandbox if it could run what an agent wrote."""


class Sites:
    def __init__(self, backstage: Backstage, spawner: Spawner) -> None:
        self._backstage, self._spawner = backstage, spawner
        self._folders = PrivateFolders(backstage.paths, backstage.store)
        backstage.catalog.reloaded.listen(self._folders.sweep)
        # An open turn is swept as it is recovered, once its processes have gone.
        sweep_interrupted(backstage.paths, {turn.task for turn in turns.still_open(backstage.store.db)})

    def open(self, flight: Flight, afterwards: ExitStack) -> Site:
        workflow, catalog, inherited = flight.definition.workflow, self._backstage.catalog, dict(os.environ)
        if workflow.run_on:
            return _OnAWorker(self._backstage, flight, workflow.run_on)
        around = surroundings(self._backstage.paths, catalog, workflow, flight.task)
        if workflow.terminal:
            own = own_variables(workflow.agent or catalog.config.settings.agent, catalog.config.agents)
            around = around._replace(
                variables=own | around.variables, secrets=(*secret_values(own), *around.secrets)
            )
            if not workflow.workdir:
                around = around._replace(
                    folder=afterwards.enter_context(self._folders.lend(flight.definition.id))
                )
            else:
                hand_over(workflow.workdir)
            # A subscriber must not be billed to the built-in agent's key.
            withheld = providers.VARIABLES | catalog.key_variables()
            inherited = {name: value for name, value in inherited.items() if name not in withheld}
        return _Here(self._backstage, flight, around, inherited, self._spawner, afterwards)


class _Here(Site):
    def __init__(
        self,
        backstage: Backstage,
        flight: Flight,
        around: Surroundings,
        inherited: dict[str, str],
        spawner: Spawner,
        afterwards: ExitStack,
    ) -> None:
        super().__init__(backstage, flight, around)
        self._folder, self._spawner, self._afterwards = around.folder, spawner, afterwards
        self._inherited = inherited
        self._files: list[str] = []

    async def reach(self) -> None:
        return

    def give_file(self, variable: str, data: Given) -> None:
        paths, run = self._backstage.paths, self._flight.run
        self.variables[variable] = file_for_run(paths, run, variable, data, self._afterwards)
        self._files.append(self.variables[variable])

    async def run(
        self, command: Command, on_output: Listener, on_errors: Listener | None, *, tty: bool
    ) -> int:
        variables = self._inherited | self.variables
        if self._flight.definition.workflow.terminal:
            variables = programs.environment(variables)
        return await self._run(Launch(argv(command), self._folder, variables, tty), on_output, on_errors)

    async def precheck(self, command: Command, on_output: Listener, on_errors: Listener) -> int:
        workflow, named = self._flight.definition.workflow, named_files(self._backstage.catalog.config)
        check = Check(
            PRECHECK,
            workflow,
            command,
            self._folder,
            self._inherited,
            self.variables,
            named,
            tuple(self._backstage.catalog.config.env_files),
            self._reads_outside_text,
            (*self._files,),
        )
        errors = Errors(on_errors)
        async with launching(self._backstage.paths, check, on_errors, errors.explain) as launch:
            return await self._run(launch, on_output, errors.hear)

    async def _run(self, launch: Launch, on_output: Listener, on_errors: Listener | None) -> int:
        child = self._spawner.start(launch, on_output, on_errors)
        process = self._flight.run, child.pid, self._backstage.clock.now()
        self._backstage.store.soon(lambda db: runs.note_process(db, *process))
        with self._flight.halt.through(child.stop):
            code = await child.wait()
        self.ended_by_itself = not child.was_stopped
        return code


class _OnAWorker(Site):
    """The worker has its own folders and variables, and writes the files down."""

    def __init__(self, backstage: Backstage, flight: Flight, queue: str) -> None:
        super().__init__(backstage, flight, Surroundings("", {}, tuple(backstage.catalog.secrets())))
        self._queue = queue
        self._files: dict[str, Given] = {}

    async def reach(self) -> None:
        await self._backstage.fleet.wait_and_take(self._queue, self._flight.halt)

    def give_file(self, variable: str, data: Given) -> None:
        self._files[variable] = data

    async def run(
        self, command: Command, on_output: Listener, on_errors: Listener | None, *, tty: bool
    ) -> int:
        return await self._order(self._spawn(command, tty, bool(on_errors)), on_output, on_errors)

    async def precheck(self, command: Command, on_output: Listener, on_errors: Listener) -> int:
        spawn = self._spawn(command, tty=False, errors_apart=True)
        named = named_files(self._backstage.catalog.config)
        spawn = replace(spawn, is_precheck=True, named_files=named, outside_text=self._reads_outside_text)
        spawn = replace(spawn, env_files=tuple(self._backstage.catalog.config.env_files))
        return await self._order(spawn, on_output, on_errors)

    def _spawn(self, command: Command, tty: bool, errors_apart: bool) -> Spawn:
        flight, workflow = self._flight, self._flight.definition.workflow
        return Spawn(
            flight.run, flight.task, workflow, command, tty, errors_apart, self.variables, self._files
        )

    async def _order(self, spawn: Spawn, on_output: Listener, on_errors: Listener | None) -> int:
        halt = self._flight.halt
        errand = self._backstage.fleet.errand_of(halt)
        code, self.ended_by_itself = await errand.spawn(spawn, on_output, on_errors, halt)
        return code
