"""Results for the calls that a turn leaves open, since providers refuse a conversation that has any."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from sqlite3 import Connection

from msgspec import structs

from rota.config.workflow import WorkflowConfig
from rota.core.actors import ROTA
from rota.core.cancellation import CancelToken
from rota.core.clock import Clock, Instant
from rota.core.durations import parse_duration
from rota.core.errors import RotaError
from rota.core.outcomes import FAILURES, TIMED_OUT, Outcome, Reason, RunResult, internal_error
from rota.core.paths import Paths
from rota.core.protocol.entries import (
    Decision,
    Entry,
    Message,
    Progress,
    Reply,
    Result,
    ToolCall,
    unanswered_calls,
)
from rota.core.protocol.redacting import stored_request
from rota.core.redaction import Redactor
from rota.engine.catalog import Catalog
from rota.engine.turns.active import ActiveWork, Work
from rota.engine.turns.host import Segment
from rota.engine.turns.pruning import prune_after_turn
from rota.engine.turns.questions import AnswerWaiter
from rota.engine.turns.runner_requests import RunnerRequestHandler
from rota.engine.turns.specs import SpecBuilder, pinned_config, to_pin
from rota.engine.turns.usage import limits_of
from rota.engine.turns.worktrees import Worktrees
from rota.execution import environment, stints
from rota.execution.remote.backend import Backends
from rota.execution.runners import Runners
from rota.store import deliveries, entries, questions, runs, tasks, turns
from rota.store.database import Store
from rota.store.deliveries import CUT_SHORT, Notice
from rota.store.questions import Answer
from rota.store.rows import Unreadable
from rota.store.turns import Turn

_NEVER_RAN = "The turn ended before this call ran."
_UNKNOWN = "The turn ended during this call, so its result is unknown. Check before doing it again."
_TAKEN_BACK = (
    "[The command's changes to protected paths need the person's yes, and were taken back. "
    "The turn ended without one.]"
)


def closing_results(tail: list[Entry]) -> list[Result]:
    """`tail` is the turn's latest reply and what follows it."""
    return [_result(call, tail) for call in unanswered_calls(tail)]


def _result(call: ToolCall, tail: list[Entry]) -> Result:
    for entry in reversed(tail):
        match entry:
            case Decision(call=call.id, allowed=True):
                return Result(call.id, call.tool, _UNKNOWN, failed=True)
            case Progress(call=call.id, state={"output": str(output)}):
                return Result(call.id, call.tool, f"{output}\n{_TAKEN_BACK}")
    return Result(call.id, call.tool, _NEVER_RAN, failed=True)


log = logging.getLogger(__name__)

PARKED = RunResult(Outcome.WAITING)
"""The daemon is stopping while the turn does nothing, so the next one takes it up."""

_NOTICES = {Outcome.SUCCESS: Notice.RAN} | dict.fromkeys(FAILURES, Notice.FAILED) | CUT_SHORT


class TurnExecutor:
    def __init__(
        self,
        paths: Paths,
        store: Store,
        clock: Clock,
        catalog: Catalog,
        spec_builder: SpecBuilder,
        waits: AnswerWaiter,
        worktrees: Worktrees,
        runners: Runners,
        active: ActiveWork,
        backends: Backends,
        new_exchange: Callable[[Turn, WorkflowConfig], RunnerRequestHandler],
    ) -> None:
        self._paths, self._store, self._clock, self._catalog = paths, store, clock, catalog
        self._spec_builder, self._waits, self._worktrees, self._runners = (
            spec_builder,
            waits,
            worktrees,
            runners,
        )
        self._active, self._backends = active, backends
        self._segment = partial(Segment, store, clock, spec_builder, worktrees, new_exchange)

    def open(
        self,
        db: Connection,
        task: int,
        keys: WorkflowConfig,
        message: Message,
        run: int | None,
        *,
        is_run: bool,
        by_owner: bool,
    ) -> Turn:
        """Raises, with nothing recorded, if there is no model or folder to work with."""
        assignment = self._spec_builder.assignment(tasks.existing(db, task), keys)
        redactor = Redactor(self._backends.check_agent(assignment))
        agent = keys.agent or self._catalog.config.settings.agent
        tasks.set_config(db, task, structs.replace(to_pin(keys), agent=agent))
        occasion = f"{message.occasion} {tasks.take_news(db, task)}".strip()
        turn = turns.create(db, task, run, self._clock.now(), is_run=is_run, by_owner=by_owner)
        message = structs.replace(message, occasion=occasion)
        entries.append(db, turn, stored_request(message, redactor), self._clock.now())
        return turn

    async def conduct(self, turn: Turn, work: Work, *, time_used: float = 0) -> RunResult:
        """Go on from wherever the turn's entries end. The caller closes it, and gives back its slot."""
        work.turn_in = turn.task
        try:
            return await self._conduct(turn, work, time_used)
        except RotaError as error:
            return work.cancel.ending or RunResult(Outcome.FAILED, detail=str(error))
        except Exception as error:
            log.exception("Unexpected error in task %d", turn.task)
            return internal_error(error)
        finally:
            work.turn_in = None

    def cancel(self, task: int, ending: RunResult) -> bool:
        """Return False when the task has no turn to stop."""
        return self._active.stop_turn(task, ending)

    async def sweep(self, turn: Turn) -> None:
        """Finish the checks of a turn that a crash cut short."""
        if found := await stints.sweep(self._paths, turn.task, late=True):
            await self._segment(turn, CancelToken()).report_set_aside(found)

    def close(self, db: Connection, turn: Turn, ending: RunResult, at: Instant | None) -> None:
        for result in closing_results(entries.since_last_reply(db, turn)):
            entries.append(db, turn, result, self._clock.now())
        if question := questions.latest_of(db, turn):
            self._waits.answer(question, Answer.WITHDRAWN, ROTA.name)
        turns.end(db, turn, ending, at)
        self._store.after_commit(partial(environment.remove, self._paths.task_inputs(turn.task)))
        task = tasks.existing(db, turn.task)
        # A workflow tells of its own runs.
        with suppress(Unreadable):
            if not task.workflow and pinned_config(task).notify == "always" and ending.outcome in _NOTICES:
                deliveries.notify(db, None, _NOTICES[ending.outcome], self._clock.now())

    async def _conduct(self, turn: Turn, work: Work, time_used: float) -> RunResult:
        async with self._worktrees.alone(turn.task):
            pass  # An undo or a pruning that began before this turn has ended, and no other can begin.
        try:
            while not (ending := await self._until_ready(turn, work)):
                ending = await self._work(turn, work, time_used)
                # A stop or a death between a question and the runner's last word loses nothing.
                asked = turns.get(self._store.db, turn.id).outcome is Outcome.WAITING
                cut_off = ending.reason is Reason.SHUTDOWN or ending.outcome is Outcome.FAILED
                if ending.outcome is not Outcome.WAITING and not (asked and cut_off):
                    break
                self._active.release(work)
            return ending
        finally:
            await self._runners.abandon_question(turn.task)
            await self._worktrees.survey(turn.task)
            await prune_after_turn(self._paths, self._store, self._clock, self._catalog, turn.task)

    async def _until_ready(self, turn: Turn, work: Work) -> RunResult | None:
        """Wait for any answer, then for the keys, then for a slot or a worker."""
        cancel, db = work.cancel, self._store.db
        keys = self._spec_builder.current_config(tasks.existing(db, turn.task))
        if question := questions.latest_of(db, turn):
            answer = await self._waits.until_answered(question, parse_duration(keys.answer_within), cancel)
            if answer is Answer.EXPIRED:
                return RunResult(Outcome.BLOCKED, Reason.UNANSWERED)
        await cancel.wait(
            self._catalog.resolver.keychain.changed, lambda: not self._catalog.resolver.is_locked_out(keys)
        )
        backend = self._backends.of(work.id, pinned_config(tasks.existing(db, turn.task)))
        if backend.wait_reason and turn.is_run and turn.run and question and not cancel.ending:
            await self._store.write_batched(
                partial(runs.keep_waiting, run=turn.run, reason=backend.wait_reason)
            )
        worker = await self._active.acquire(work, backend)
        idle = turns.get(db, turn.id).outcome is not Outcome.RUNNING
        if cancel.ending:
            return PARKED if idle and cancel.ending.reason is Reason.SHUTDOWN else cancel.ending
        if idle:
            await self._store.write_batched(lambda db: turns.set_state(db, turn, Outcome.RUNNING, worker))
        return None

    async def _work(self, turn: Turn, work: Work, time_used: float) -> RunResult:
        db, began = self._store.db, self._clock.awake()
        task = tasks.existing(db, turn.task)
        keys = pinned_config(task)
        limit = limits_of(task.own_limits, keys).time
        left = limit - time_used - turns.get(db, turn.id).worked if limit else None
        out_of_time = (
            TIMED_OUT if limit == keys.timeout_seconds else RunResult(Outcome.LIMITED, Reason.TIME_LIMIT)
        )
        try:
            with work.cancel.after(self._clock, left, out_of_time):
                assignment, segment = (
                    self._spec_builder.assignment(task, keys),
                    self._segment(turn, work.cancel),
                )
                ending = await self._backends.of(work.id, keys).run_agent(assignment, segment, work.cancel)
        finally:
            worked = self._clock.awake() - began
            await self._store.write_batched(lambda db: turns.add_time(db, turn.task, turn.id, worked=worked))
        # Running out of time over the handover takes nothing away from the answer.
        return RunResult(Outcome.SUCCESS) if ending is out_of_time and self._has_answered(turn) else ending

    def _has_answered(self, turn: Turn) -> bool:
        last = entries.since_last_reply(self._store.db, turn)[0]
        return isinstance(last, Reply) and not last.calls
