"""A run that has started and is not yet on record as ended."""

from dataclasses import dataclass, field

from rota.core.cancellation import Halt
from rota.core.protocol.spec import Head
from rota.engine.catalog import Definition
from rota.engine.turns.active import Work
from rota.execution.backend import WorkId
from rota.store.runs import Request
from rota.store.turns import Turn


@dataclass(slots=True)
class Flight:
    run: int
    request: Request
    definition: Definition
    task: int | None
    work: Work = field(init=False)
    turn: Turn | None = None
    change: tuple[Head, str] | None = None  # The work for a pull request, and its summary.
    answer: str = ""  # Of a command or an agent in a terminal.

    def __post_init__(self) -> None:
        self.work = Work(WorkId("run", self.run), self.request.lane)

    @property
    def halt(self) -> Halt:
        return self.work.halt

    @property
    def must_answer(self) -> bool:
        workflow = self.definition.workflow
        return workflow.then != "keep" or bool(workflow.send_to)
