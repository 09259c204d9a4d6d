"""Running commands and agents on a queue's workers, and choosing between that and this computer."""

import asyncio
from collections.abc import Collection

from rota.config.tables import Workflow
from rota.core.cancellation import Halt
from rota.core.outcomes import Ending, Reason
from rota.execution import environment
from rota.execution.backend import Backend, CommandContext, CommandResult, TurnHost, WorkId
from rota.execution.environment import Surroundings
from rota.execution.local import LocalBackend
from rota.execution.messages import Spawn
from rota.execution.remote.pool import Fleet
from rota.execution.resources import Equipment
from rota.execution.specs import Assignment
from rota.system.process.spawning import Listener


class Backends:
    def __init__(self, local: LocalBackend, fleet: Fleet, equipment: Equipment) -> None:
        self._local, self._fleet, self._equipment = local, fleet, equipment

    def of(self, work: WorkId, workflow: Workflow) -> Backend:
        queue = workflow.run_on
        return RemoteBackend(work, queue, self._fleet, self._equipment) if queue else self._local

    def check_agent(self, assignment: Assignment) -> Collection[str]:
        """Raise if the agent is known to lack a model or a folder. Return the secrets to redact."""
        return (
            self._equipment.secrets() if assignment.workflow.run_on else self._local.check_agent(assignment)
        )


class RemoteBackend:
    """The worker has its own folders, variables and models, and calls its own `LocalBackend`."""

    uses_slots = False
    wait_reason: Reason | None = Reason.NO_WORKER

    def __init__(self, work: WorkId, queue: str, fleet: Fleet, equipment: Equipment) -> None:
        self._work, self._queue, self._fleet, self._equipment = work, queue, fleet, equipment

    async def connect(self, halt: Halt) -> str | None:
        return await self._fleet.wait_and_take(self._queue, self._work, halt)

    def surroundings(self, workflow: Workflow, task: int | None) -> Surroundings:
        return Surroundings("", {}, tuple(self._equipment.secrets()))

    async def run_command(
        self,
        spawn: Spawn,
        context: CommandContext,
        on_output: Listener,
        on_errors: Listener | None,
        halt: Halt,
    ) -> CommandResult:
        return await self._fleet.errands[self._work].spawn(spawn, on_output, on_errors, halt)

    async def run_agent(self, assignment: Assignment, host: TurnHost, halt: Halt) -> Ending:
        errand = self._fleet.errands[self._work]
        await host.note(f"Working on {errand.worker}.")
        folder = self._equipment.paths.task_inputs(assignment.task)
        inputs = await asyncio.to_thread(environment.read, folder)
        with host.exchange() as answer:
            return await errand.converse(assignment, host.window(), inputs, answer, halt)
