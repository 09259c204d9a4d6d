"""Carrying out the daemon's orders, with the code that the daemon uses for its own runs."""

import asyncio
import os
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from pathlib import Path
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec import structs

from rota.config.tables import Config, Workflow, argv
from rota.core import programs
from rota.core.clock import Clock
from rota.core.errors import RotaError
from rota.core.halt import Halt
from rota.core.outcomes import Outcome
from rota.core.paths import Paths
from rota.core.redaction import Redactor
from rota.guard.allowances import PRECHECK
from rota.keys import Keychain
from rota.process.spawning import Launch, Listener, Spawner
from rota.process.survivors import MARK_VARIABLE
from rota.protocol.entries import Note
from rota.protocol.messages import Ack, Begin, Delta, Grant, Record, ToDaemon, ToRunner, Verdict
from rota.protocol.spec import Head, Spec
from rota.workers.line import Line
from rota.workers.premises import Premises
from rota.worksite import input_folders, stints
from rota.worksite.checkouts import Checkouts
from rota.worksite.checks import Check, Errors, launching, sweep_interrupted
from rota.worksite.equipment import Equipment
from rota.worksite.errands import Converse, Finished, LacksHead, Order, Parcel, Printed, Spawn
from rota.worksite.printout import PRECHECK_VARIABLE, Printout
from rota.worksite.runners import Runners
from rota.worksite.specs import spec_for
from rota.worksite.surroundings import file_for_run, mark, surroundings
from rota.workspace.visit import Visit


class Workshop:
    def __init__(self, home: Paths, premises: Premises, clock: Clock, keychain: Keychain, slots: int) -> None:
        self._home, self._premises, self._clock, self._keychain = home, premises, clock, keychain
        self._paths, self._spawner = premises.paths, Spawner(clock)
        programs.clean_own_environment()
        sweep_interrupted(self._paths)
        self._checkouts = Checkouts(self._paths, self._spawner)
        self.runners = Runners(self._paths, clock, self._spawner, lambda: slots, self._tidy)
        self._at_work: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        # The daemon hears a precheck's output redacted, so the original waits here for the run's command.
        self._prechecked: WeakKeyDictionary[Line, bytes] = WeakKeyDictionary()

    async def carry_out(self, order: Order, line: Line, halt: Halt) -> Finished:
        tables = order.tables
        config = Config(settings=tables.settings, models=tables.models, mcp=tables.mcp)
        equipment = Equipment(self._home, self._keychain, config)
        try:
            if isinstance(order.work, Spawn):
                return await self._spawn(order.work, equipment, line, halt)
            inputs = self._paths.task_inputs(order.work.assignment.task)
            try:
                await asyncio.to_thread(input_folders.fill, inputs, order.work.inputs)
                return await self._converse(order.work, equipment, line, halt)
            finally:
                input_folders.remove(inputs)
        except (RotaError, OSError) as error:
            return Finished(Outcome.FAILED, Redactor(equipment.secrets()).text(str(error)))

    async def _spawn(self, spawn: Spawn, equipment: Equipment, line: Line, halt: Halt) -> Finished:
        around = surroundings(self._paths, equipment, _here(spawn.workflow), spawn.task)
        its_mark = mark(self._paths, "run", spawn.run)
        streams = {is_error: Redactor(around.secrets).stream() for is_error in (False, True)}

        def relay(is_error: bool) -> Listener:
            def on_output(chunk: bytes) -> None:
                if not line.send(Printed(streams[is_error].feed(chunk), is_error)):
                    child.mute(True)
                    line.when_drained(lambda: child.mute(False))

            return on_output

        printout, given = Printout(), dict(spawn.files)
        on_output, on_errors = relay(False), relay(True)
        if spawn.is_precheck:
            on_output, on_errors = printout.listening_to(on_output, on_errors)
        if line in self._prechecked:
            given[PRECHECK_VARIABLE] = self._prechecked.pop(line)
        with self._premises.marked(its_mark), ExitStack() as afterwards:
            files = {
                name: file_for_run(self._paths, spawn.run, name, data, afterwards)
                for name, data in given.items()
            }
            variables = around.variables | spawn.variables | files | {MARK_VARIABLE: its_mark}
            errors = Errors(on_errors)
            async with self._launching(spawn, around.folder, variables, files, line, errors) as launch:
                child = self._spawner.start(launch, on_output, errors.hear if spawn.errors_apart else None)
                with halt.through(child.stop):
                    code = await child.wait()
        if spawn.is_precheck:
            self._prechecked[line] = printout.for_a_command(code)
        for is_error, stream in streams.items():
            line.send(Printed(stream.finish(), is_error))
        outcome = Outcome.FAILED if code else Outcome.SUCCESS
        return Finished(outcome, exit_code=code, ended_by_itself=not child.was_stopped)

    def _launching(
        self,
        spawn: Spawn,
        folder: str,
        variables: dict[str, str],
        files: dict[str, str],
        line: Line,
        errors: Errors,
    ) -> AbstractAsyncContextManager[Launch]:
        workflow, named = _here(spawn.workflow), _files_here(spawn.named_files)
        if spawn.is_precheck:
            given = tuple(files.values())
            check = Check(
                PRECHECK,
                workflow,
                spawn.command,
                folder,
                os.environ,
                variables,
                named,
                spawn.env_files,
                spawn.outside_text,
                given,
            )
            return launching(
                self._paths, check, lambda words: line.send(Printed(words, True)), errors.explain
            )
        return nullcontext(Launch(argv(spawn.command), folder, os.environ | variables, spawn.tty))

    async def _converse(self, work: Converse, equipment: Equipment, line: Line, halt: Halt) -> Finished:
        assignment = structs.replace(
            work.assignment,
            workflow=_here(work.assignment.workflow),
            named_files=_files_here(work.assignment.named_files),
        )
        task, spec = assignment.task, spec_for(self._paths, equipment, assignment)
        spec = structs.replace(spec, on_worker=True)

        async def ask(message: ToDaemon) -> ToRunner | None:
            line.send(message)
            return None if isinstance(message, Delta) else await line.answer(Ack, Grant, Verdict)

        async def note(text: str | None) -> None:
            if text:
                line.send(Record(Note(text)))
                await halt.cancelling(line.answer(Ack))

        # A turn that was cut off may still be seeing its processes out.
        async with self._at_work.setdefault(task, asyncio.Lock()):
            os.utime(self._paths.task_folder(task))
            await asyncio.to_thread(self._premises.prune_leftovers, task, work.window)
            with self._premises.marked(mark(self._paths, "task", task)):
                await note(await stints.sweep(self._paths, task, late=True))
                if assignment.head:
                    spec, notes = await self._visit(task, assignment.head, spec, line, halt)
                    for text in notes:
                        await note(text)
                begin, withheld = Begin(spec, work.window), equipment.key_variables()
                ending = await stints.lead(self.runners, task, begin, withheld, ask, halt)
                await note(await stints.sweep(self._paths, task, late=False))
        return Finished(ending.outcome, ending.detail)

    async def _visit(
        self, task: int, head: Head, spec: Spec, line: Line, halt: Halt
    ) -> tuple[Spec, list[str]]:
        mirror = self._premises.mirror(head.repository)
        if await asyncio.to_thread(mirror.lacks, head.commit, head.base):
            line.send(LacksHead(await asyncio.to_thread(mirror.latest_base)))
            bundle = Path(str(spec.keep), "head.bundle")
            try:
                await halt.cancelling(_receive(line, bundle))
                if not halt.ending and bundle.stat().st_size:
                    await asyncio.to_thread(mirror.unpack, bundle, head.commit)
            finally:
                bundle.unlink(missing_ok=True)
        ours = structs.replace(head, repository=str(mirror.folder))
        return await self._checkouts.visit(task, ours, (), spec, lambda _: None, halt)

    async def _tidy(self, task: int) -> None:
        async with self._at_work.setdefault(task, asyncio.Lock()):
            await asyncio.to_thread(Visit(self._paths.task_folder(task)).remove)
        await asyncio.to_thread(self._premises.prune, self._clock.now())


async def _receive(line: Line, file: Path) -> None:
    with file.open("wb") as opened:
        while data := (await line.answer(Parcel)).data:
            opened.write(data)


def _files_here(paths: tuple[str, ...]) -> tuple[str, ...]:
    named = tuple(map(os.path.expanduser, paths))
    return (*named, *map(os.path.realpath, named))


def _here(workflow: Workflow) -> Workflow:
    return structs.replace(
        workflow,
        workdir=workflow.workdir and os.path.expanduser(workflow.workdir),
        env_file=workflow.env_file and os.path.expanduser(workflow.env_file),
        read_paths=tuple(map(os.path.expanduser, workflow.read_paths)),
    )
