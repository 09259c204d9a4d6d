"""Opening a turn, leading it through its stints and its waits, and closing it."""

import logging
from contextlib import suppress
from functools import partial
from sqlite3 import Connection

from msgspec import structs

from rota.config.tables import Workflow
from rota.core.actors import ROTA
from rota.core.clock import Instant
from rota.core.durations import parse_duration
from rota.core.errors import RotaError
from rota.core.halt import Halt
from rota.core.outcomes import FAILURES, TIMED_OUT, Ending, Outcome, Reason, surprise
from rota.core.redaction import Redactor
from rota.core.tail import Tail
from rota.protocol.entries import Message, Reply
from rota.protocol.redacting import stored_request
from rota.protocol.spec import Spec
from rota.store import deliveries, entries, questions, runs, tasks, turns
from rota.store.deliveries import CUT_SHORT, Notice
from rota.store.questions import Answer
from rota.store.rows import Unreadable
from rota.store.turns import Turn
from rota.turns.backstage import Backstage
from rota.turns.briefing import head_of, pinned_keys, to_pin
from rota.turns.leftovers import prune_after_turn
from rota.turns.open_calls import closing_results
from rota.turns.stint import note, stint, stint_on_worker
from rota.turns.tally import limits_of
from rota.worksite import input_folders

log = logging.getLogger(__name__)

PARKED = Ending(Outcome.WAITING)
"""The daemon is stopping while the turn does nothing, so the next one takes it up."""

_SETUP_SHOWN = 2000
_NOTICES = {Outcome.SUCCESS: Notice.RAN} | dict.fromkeys(FAILURES, Notice.FAILED) | CUT_SHORT


class Conductor:
    def __init__(self, backstage: Backstage) -> None:
        self._backstage, self._store, self._clock = backstage, backstage.store, backstage.clock
        self._halts: dict[int, Halt] = {}

    def open(
        self,
        db: Connection,
        task: int,
        keys: Workflow,
        message: Message,
        run: int | None,
        *,
        is_run: bool,
        by_owner: bool,
    ) -> Turn:
        """Raises, with nothing recorded, if there is no model or folder to work with."""
        here = None if keys.run_on else self._backstage.briefer.spec(tasks.existing(db, task), keys)
        redactor = Redactor(here.secrets if here else self._backstage.catalog.secrets())
        agent = keys.agent or self._backstage.catalog.config.settings.agent
        tasks.set_keys(db, task, structs.replace(to_pin(keys), agent=agent))
        occasion = f"{message.occasion} {tasks.take_news(db, task)}".strip()
        turn = turns.create(db, task, run, self._clock.now(), is_run=is_run, by_owner=by_owner)
        message = structs.replace(message, occasion=occasion)
        entries.append(db, turn, stored_request(message, redactor), self._clock.now())
        return turn

    async def conduct(self, turn: Turn, halt: Halt, *, time_used: float = 0) -> Ending:
        """Go on from wherever the turn's entries end. The caller closes it, and gives back its slot."""
        self._halts[turn.task] = halt
        try:
            return await self._conduct(turn, halt, time_used)
        except RotaError as error:
            return halt.ending or Ending(Outcome.FAILED, detail=str(error))
        except Exception as error:
            log.exception("Unexpected error in task %d", turn.task)
            return surprise(error)
        finally:
            del self._halts[turn.task]

    def halt(self, task: int, ending: Ending) -> bool:
        """Return False when the task has no turn to stop."""
        if halt := self._halts.get(task):
            halt(ending)
        return halt is not None

    def close(self, db: Connection, turn: Turn, ending: Ending, at: Instant | None) -> None:
        for result in closing_results(entries.since_last_reply(db, turn)):
            entries.append(db, turn, result, self._clock.now())
        if question := questions.latest_of(db, turn):
            self._backstage.waits.answer(question, Answer.WITHDRAWN, ROTA.name)
        turns.end(db, turn, ending, at)
        self._store.after_commit(partial(input_folders.remove, self._backstage.paths.task_inputs(turn.task)))
        task = tasks.existing(db, turn.task)
        # A workflow tells of its own runs.
        with suppress(Unreadable):
            if not task.workflow and pinned_keys(task).notify == "always" and ending.outcome in _NOTICES:
                deliveries.notify(db, None, _NOTICES[ending.outcome], self._clock.now())

    async def _conduct(self, turn: Turn, halt: Halt, time_used: float) -> Ending:
        async with self._backstage.worktrees.alone(turn.task):
            pass  # An undo or a pruning that began before this turn has ended, and no other can begin.
        try:
            while not (ending := await self._until_ready(turn, halt)):
                ending = await self._work(turn, halt, time_used)
                # A stop or a death between a question and the runner's last word loses nothing.
                asked = turns.get(self._store.db, turn.id).outcome is Outcome.WAITING
                cut_off = ending.reason is Reason.SHUTDOWN or ending.outcome is Outcome.FAILED
                if ending.outcome is not Outcome.WAITING and not (asked and cut_off):
                    break
                self._backstage.release(halt)
            return ending
        finally:
            await self._backstage.runners.abandon_question(turn.task)
            await self._backstage.worktrees.survey(turn.task)
            await prune_after_turn(self._backstage, turn.task)

    async def _until_ready(self, turn: Turn, halt: Halt) -> Ending | None:
        """Wait for any answer, then for the keys, then for a slot or a worker."""
        backstage, db = self._backstage, self._store.db
        keys = backstage.briefer.current_keys(tasks.existing(db, turn.task))
        if question := questions.latest_of(db, turn):
            answer = await backstage.waits.until_answered(question, parse_duration(keys.answer_within), halt)
            if answer is Answer.EXPIRED:
                return Ending(Outcome.BLOCKED, Reason.UNANSWERED)
        await halt.wait(backstage.catalog.keychain.changed, lambda: not backstage.catalog.is_locked_out(keys))
        if queue := pinned_keys(tasks.existing(db, turn.task)).run_on:
            if turn.is_run and turn.run and question and not halt.ending:
                await self._store.soon(partial(runs.keep_waiting, run=turn.run, reason=Reason.NO_WORKER))
            await backstage.fleet.wait_and_take(queue, halt)
        else:
            await backstage.slots.wait_and_take(halt)
        idle = turns.get(db, turn.id).outcome is not Outcome.RUNNING
        if halt.ending:
            return PARKED if idle and halt.ending.reason is Reason.SHUTDOWN else halt.ending
        if idle:
            await self._store.soon(
                lambda db: turns.set_state(db, turn, Outcome.RUNNING, backstage.fleet.worker_of(halt))
            )
        return None

    async def _work(self, turn: Turn, halt: Halt, time_used: float) -> Ending:
        db, began = self._store.db, self._clock.awake()
        task = tasks.existing(db, turn.task)
        keys = pinned_keys(task)
        limit = limits_of(task.own_limits, keys).time
        left = limit - time_used - turns.get(db, turn.id).worked if limit else None
        out_of_time = (
            TIMED_OUT if limit == keys.timeout_seconds else Ending(Outcome.LIMITED, Reason.TIME_LIMIT)
        )
        try:
            with halt.after(self._clock, left, out_of_time):
                if keys.run_on:
                    ending = await stint_on_worker(self._backstage, turn, keys, halt)
                else:
                    spec = await self._in_worktree(turn, keys, self._backstage.briefer.spec(task, keys), halt)
                    ending = halt.ending or await stint(self._backstage, turn, keys, spec, halt)
        finally:
            worked = self._clock.awake() - began
            await self._store.soon(lambda db: turns.add_time(db, turn.task, turn.id, worked=worked))
        # Running out of time over the handover takes nothing away from the answer.
        return Ending(Outcome.SUCCESS) if ending is out_of_time and self._has_answered(turn) else ending

    async def _in_worktree(self, turn: Turn, keys: Workflow, spec: Spec, halt: Halt) -> Spec:
        head = head_of(tasks.existing(self._store.db, turn.task))
        if not (keys.worktree or head):
            return spec
        printed, stream = Tail(_SETUP_SHOWN), Redactor(spec.secrets).stream()

        def keep_the_end(chunk: bytes) -> None:
            printed.add(stream.feed(chunk))

        advance = turn.is_run and questions.latest_of(self._store.db, turn) is None
        try:
            spec, notes = await self._backstage.worktrees.prepare(
                turn.task, keys, spec, log=keep_the_end, halt=halt, advance=advance, head=head
            )
        except RotaError:
            if printed.text:
                await note(self._backstage, turn, f"The end of what setup printed:\n{printed.text}")
            raise
        for text in notes:
            await note(self._backstage, turn, text, spec.secrets)
        return spec

    def _has_answered(self, turn: Turn) -> bool:
        last = entries.since_last_reply(self._store.db, turn)[0]
        return isinstance(last, Reply) and not last.calls
