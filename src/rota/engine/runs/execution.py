"""Doing a run's work: its precheck, then its command, its agent in a terminal or its agent's turn."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from sqlite3 import Connection
from typing import TypeAlias

from msgspec import json
from msgspec.structs import replace

from rota.agent.headless.agent import TerminalAgent
from rota.config.agents import own_variables
from rota.config.tables import Command, named_files, reads_outside_text
from rota.config.text_files import read_prompt
from rota.core.clock import Clock, Instant
from rota.core.errors import RotaError
from rota.core.outcomes import TIMED_OUT, Ending, Outcome
from rota.core.paths import Paths
from rota.core.protocol.entries import Attachment, Message
from rota.core.redaction import Redactor, secret_values
from rota.engine.budget import Treasury
from rota.engine.catalog import Catalog
from rota.engine.runs import prechecks
from rota.engine.runs.active_run import Flight
from rota.engine.runs.inputs import Inputs, read_inputs
from rota.engine.runs.terminal_folders import PrivateFolders
from rota.engine.sources.opening import Sources
from rota.engine.turns.execution import Conductor
from rota.engine.turns.occasions import occasion
from rota.engine.turns.worktrees import Worktrees
from rota.execution import environment
from rota.execution.backend import Backend, CommandContext
from rota.execution.environment import Given, Surroundings, wait_for_disks
from rota.execution.messages import Spawn
from rota.execution.output import PRECHECK_VARIABLE, Output, Printout
from rota.execution.remote.backend import Backends
from rota.execution.specs import hand_over
from rota.store import deliveries, ledger, runs, tasks, watches
from rota.store.database import Store
from rota.store.deliveries import Ping
from rota.store.ledger import NO_TASK, Charge
from rota.store.turns import Turn
from rota.system.process.logs import Log, RunLogs
from rota.system.process.spawning import Child, Listener

_Run: TypeAlias = Callable[[Listener, Listener | None], Awaitable[int]]


@dataclass(slots=True)
class _Stage:
    flight: Flight
    backend: Backend
    context: CommandContext
    log: Log
    variables: dict[str, str]
    files: dict[str, Given] = field(default_factory=dict)  # Later commands find each path in its variable.
    ended_by_itself: bool = False  # Its latest command did.

    def spawn(self, command: Command, *, tty: bool = False) -> Spawn:
        flight, workflow = self.flight, self.flight.definition.workflow
        return Spawn(flight.run, flight.task, workflow, command, tty, False, self.variables, self.files)

    async def run(self, spawn: Spawn, on_output: Listener, on_errors: Listener | None) -> int:
        code, self.ended_by_itself = await self.backend.run_command(
            spawn, self.context, on_output, on_errors, self.flight.halt
        )
        return code

    @property
    def cut_short(self) -> Ending | None:
        """An exit that came first wins over a timeout that a stalled daemon heard of sooner."""
        ending = self.flight.halt.ending
        by_the_person = ending and ending.outcome is Outcome.CANCELLED  # So that no retry follows.
        return None if self.ended_by_itself and not by_the_person else ending


class Executor:
    def __init__(
        self,
        paths: Paths,
        store: Store,
        clock: Clock,
        catalog: Catalog,
        sources: Sources,
        treasury: Treasury,
        worktrees: Worktrees,
        backends: Backends,
        logs: RunLogs,
        conductor: Conductor,
    ) -> None:
        self._paths, self._store, self._clock, self._catalog = paths, store, clock, catalog
        self._sources, self._treasury, self._worktrees = sources, treasury, worktrees
        self._backends, self._logs, self._conductor = backends, logs, conductor
        self._folders = PrivateFolders(paths, store)
        catalog.reloaded.listen(self._folders.sweep)

    async def execute(self, flight: Flight) -> Ending:
        """Returns only once every process of the run has gone."""
        try:
            with ExitStack() as afterwards:
                if flight.turn:
                    ending = await self._conductor.conduct(flight.turn, flight.work)
                else:
                    await flight.halt.cancelling(wait_for_disks(flight.definition.workflow))
                    ending = flight.halt.ending or await self._execute(self._stage(flight, afterwards))
            if flight.task and flight.definition.workflow.sends_changes and ending.outcome is Outcome.SUCCESS:
                flight.change = await self._worktrees.snapshot(flight.task)
            return ending
        except RotaError as error:
            words = Redactor(self._catalog.equipment.secrets()).text(str(error))
            self._logs.note(flight.run, words)
            return Ending(Outcome.FAILED, detail=words)

    def conclude(self, db: Connection, flight: Flight, ending: Ending, at: Instant) -> None:
        """A run and its turn end in one transaction."""
        if flight.turn:
            self._conductor.close(db, flight.turn, ending, at)

    def _stage(self, flight: Flight, afterwards: ExitStack) -> _Stage:
        def note_process(child: Child) -> None:
            process = flight.run, child.pid, self._clock.now()
            self._store.soon(lambda db: runs.note_process(db, *process))

        backend = self._backends.of(flight.work.id, flight.definition.workflow)
        around = backend.surroundings(flight.definition.workflow, flight.task)
        if flight.definition.workflow.terminal:
            around = self._for_terminal(flight, around, afterwards)
        due = datetime.fromtimestamp(int(flight.request.due or self._clock.now()), self._catalog.zone)
        variables = {
            "ROTA_WORKFLOW": flight.definition.name,
            "ROTA_RUN": str(flight.run),
            "ROTA_DUE": due.isoformat(),
        }
        log = self._logs.open(flight.run, Redactor(around.secrets))
        afterwards.callback(log.close)
        return _Stage(flight, backend, CommandContext(around, afterwards, note_process), log, variables)

    def _for_terminal(self, flight: Flight, usual: Surroundings, afterwards: ExitStack) -> Surroundings:
        """With the agent's own variables under the workflow's, and a private folder if it names none."""
        config, workflow, folder = self._catalog.config, flight.definition.workflow, usual.folder
        own = own_variables(workflow.agent or config.settings.agent, config.agents)
        if workflow.workdir:
            hand_over(workflow.workdir)
        else:
            folder = afterwards.enter_context(self._folders.lend(flight.definition.id))
        return Surroundings(folder, own | usual.variables, (*secret_values(own), *usual.secrets))

    async def _execute(self, stage: _Stage) -> Ending:
        flight, workflow = stage.flight, stage.flight.definition.workflow
        await stage.backend.connect(flight.halt)
        if flight.halt.ending:
            return flight.halt.ending
        began, timeout = self._clock.awake(), workflow.timeout_seconds or None
        inputs = Inputs()
        with flight.halt.after(self._clock, timeout, TIMED_OUT):
            if flight.request.event or workflow.gather:
                reading = read_inputs(self._store, self._catalog, self._sources, flight, stage.log.redactor)
                inputs = await flight.halt.cancelling(reading) or inputs
                if flight.halt.ending:
                    return flight.halt.ending
                for name, data in (("ROTA_EVENT", inputs.event), ("ROTA_GATHERED", inputs.gathered)):
                    if data is not None:
                        stage.files[name] = json.encode(data)
                if inputs.files and (workflow.precheck or not workflow.is_agent):
                    stage.files[environment.VARIABLE] = dict(inputs.files)
            if workflow.precheck:
                found = await self._precheck(stage, workflow.precheck)
                if isinstance(found, Ending):
                    return found
                inputs = inputs._replace(attachments=(*inputs.attachments, found))
            if workflow.ping:
                ping = workflow.ping, Ping.START, self._clock.now()
                self._store.soon(lambda db: deliveries.ping(db, flight.definition.id, *ping))
            if workflow.terminal:
                return await self._in_terminal(stage, inputs.attachments)
            if workflow.command:
                return await self._command(stage, workflow.command)
        return await self._converse(flight, inputs, self._clock.awake() - began)

    async def _command(self, stage: _Stage, command: Command) -> Ending:
        flight, workflow = stage.flight, stage.flight.definition.workflow
        run: _Run = partial(stage.run, stage.spawn(command, tty=workflow.tty))
        if watches.of(self._store.db, flight.definition.name):
            run = partial(self._keeping_stdout, stage, run)
        if flight.must_answer:
            code, output = await self._captured(stage, run)
            flight.answer = output.text
        else:
            code = await run(stage.log.write, None)
        return stage.cut_short or Ending(Outcome.FAILED if code else Outcome.SUCCESS, exit_code=code)

    async def _keeping_stdout(
        self, stage: _Stage, run: _Run, on_output: Listener, on_errors: Listener | None
    ) -> int:
        with closing(self._logs.open_stdout(stage.flight.run, stage.log.redactor)) as file:

            def keep(chunk: bytes) -> None:
                on_output(chunk)
                file.write(chunk)

            return await run(keep, on_errors or on_output)

    async def _captured(
        self, stage: _Stage, run: Callable[[Listener, Listener], Awaitable[int]]
    ) -> tuple[int, Output]:
        """Keep the beginning of its standard output, as well as logging it."""
        output = Output()
        keeper = stage.log.redactor.stream()  # Before clipping, which could split a secret.

        def on_output(chunk: bytes) -> None:
            stage.log.write(chunk)
            output.add(keeper.feed(chunk))

        code = await run(on_output, stage.log.write)
        output.add(keeper.finish())
        return code, output

    async def _in_terminal(self, stage: _Stage, attachments: tuple[Attachment, ...]) -> Ending:
        flight = stage.flight
        agent = TerminalAgent(
            self._catalog.config, flight.definition.workflow, stage.log, must_answer=flight.must_answer
        )
        command = agent.command(attachments, stage.context.around.variables)
        ending = agent.finish(
            await stage.run(stage.spawn(command, tty=True), agent.on_output, agent.on_errors)
        )
        flight.answer = agent.answer
        if spent := agent.spent:
            today, now = self._treasury.today(), self._clock.now()
            charge = Charge(today, flight.definition.id, flight.run, NO_TASK, NO_TASK, spent.cost)
            self._store.soon(lambda db: ledger.note_spent(db, charge, spent, now))
        return stage.cut_short or ending

    async def _precheck(self, stage: _Stage, command: Command) -> Ending | Attachment:
        """A command gets its output as it was printed. Only a model gets it redacted."""
        flight, config, printed = stage.flight, self._catalog.config, Printout()
        spawn = replace(
            stage.spawn(command),
            is_precheck=True,
            named_files=named_files(config),
            env_files=tuple(config.env_files),
            outside_text=reads_outside_text(flight.definition.workflow, config.workflows),
        )

        def run(on_output: Listener, on_errors: Listener) -> Awaitable[int]:
            return stage.run(spawn, *printed.listening_to(on_output, on_errors))

        code, output = await self._captured(stage, run)
        if flight.halt.ending:
            return flight.halt.ending
        now = self._clock.now()
        if reason := await self._store.soon(
            lambda db: prechecks.reason_to_skip(db, flight, code, printed.output, now)
        ):
            return Ending(Outcome.SKIPPED, reason, stage.log.last_words(), code)
        stage.files[PRECHECK_VARIABLE] = printed.for_a_command(code)
        text = stage.log.last_words() if code and not output.text.strip() else output.text
        return Attachment(f"output of the precheck, which exited with {code}", text)

    async def _converse(self, flight: Flight, inputs: Inputs, time_used: float) -> Ending:
        task, request, definition = flight.task, flight.request, flight.definition
        assert task is not None
        why_now = occasion(definition.name, request, self._clock.now(), self._catalog.zone)
        message = Message(read_prompt(definition.workflow), request.actor, why_now, inputs.attachments)

        def open_turn(db: Connection) -> Turn:
            if inputs.head or (
                any(each.external for each in inputs.attachments)
                and self._reads_outside_text(definition.name)
            ):
                tasks.note_outside_text(db, task, inputs.head)
            return self._conductor.open(
                db, task, definition.workflow, message, flight.run, is_run=True, by_owner=request.by_owner
            )

        folder = self._paths.task_inputs(task)
        if inputs.files:
            await asyncio.to_thread(environment.fill, folder, inputs.files)
        try:
            flight.turn = await self._store.soon(open_turn)
        except RotaError:
            environment.remove(folder)
            raise
        return await self._conductor.conduct(flight.turn, flight.work, time_used=time_used)

    def _reads_outside_text(self, name: str) -> bool:
        config = self._catalog.config
        return name not in config.workflows or config.reads_outside_text(name)
