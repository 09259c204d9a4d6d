"""Replies as they are being written. They are shown, and never stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from sqlite3 import Connection

from msgspec import structs

from rota.config.workflow import WorkflowConfig
from rota.core.clock import Clock
from rota.core.protocol.entries import Decision, Entry, Reply, Told
from rota.core.protocol.messages import (
    Ack,
    Delta,
    Ended,
    Grant,
    MayCall,
    Record,
    Reserve,
    Settle,
    Spent,
    ToDaemon,
    ToRunner,
    Verdict,
)
from rota.core.signal import Signal
from rota.engine.budget import Budget
from rota.engine.catalog import Catalog
from rota.engine.turns.questions import authorize
from rota.engine.turns.specs import SpecBuilder
from rota.engine.turns.usage import TurnUsage, limits_of
from rota.execution.stints import Answerer
from rota.store import deliveries, entries, ledger, tasks, turns
from rota.store.database import Store
from rota.store.deliveries import Notice
from rota.store.ledger import Charge
from rota.store.tasks import Task
from rota.store.turns import Turn


class PartialReplies:
    def __init__(self) -> None:
        self._texts: dict[int, str] = {}
        self.changed = Signal()

    def of(self, turn: int) -> str:
        return self._texts.get(turn, "")

    def extend(self, turn: int, delta: Delta) -> None:
        self._texts[turn] = ("" if delta.restart else self.of(turn)) + delta.text
        self.changed.send()

    def clear(self, turn: int) -> None:
        self._texts.pop(turn, None)


class RunnerRequestHandler:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        catalog: Catalog,
        spec_builder: SpecBuilder,
        budget: Budget,
        drafts: PartialReplies,
        turn: Turn,
        keys: WorkflowConfig,
    ) -> None:
        self._turn, self._budget, self._drafts, settings = turn, budget, drafts, catalog.config.settings
        self._is_outside, self._has_judge = bool(settings.outside_agent(keys)), bool(settings.judge_of(keys))
        self._store, self._clock, self._spec_builder = store, clock, spec_builder
        self._tally = TurnUsage(each.entry for each in entries.of_turn(self._store.db, turn))

    @contextmanager
    def answering(self) -> Iterator[Answerer]:
        try:
            yield self.answer
        finally:
            self._drafts.clear(self._turn.id)
            self._budget.release(self._turn)

    async def answer(self, asked: ToDaemon) -> ToRunner | None:
        assert not isinstance(asked, Ended)
        if isinstance(asked, Delta):
            self._drafts.extend(self._turn.id, asked)
            return None
        if isinstance(asked, Reserve):
            return await self._reserve(asked)
        answer = await self._store.write_batched(partial(self._answer, asked))
        self._budget.release(self._turn)
        return answer

    def _answer(self, asked: Record | MayCall | Settle | Spent, db: Connection) -> ToRunner:
        match asked:
            case MayCall():
                return self._rule(db, asked)
            case Record(entry=entry):
                self._record(db, entry)
            case Settle():
                ledger.settle(db, self._turn, asked.reservation, asked.usage, asked.cost)
            case Spent():
                today, turn = self._budget.today(), self._turn
                charge = Charge(today, self._task().workflow, turn.run, turn.task, turn.id, asked.cost)
                ledger.note_spent(db, charge, asked, self._clock.now())
        return Ack()

    def _record(self, db: Connection, entry: Entry) -> None:
        entries.append(db, self._turn, entry, self._clock.now())
        self._store.after_commit(partial(self._tally.add, entry))
        if isinstance(entry, Reply):
            self._drafts.clear(self._turn.id)
        elif isinstance(entry, Told):
            self._notify(db, Notice.AGENT_MESSAGE, unless=("never", "needs_you"))

    def _rule(self, db: Connection, asked: MayCall) -> Verdict:
        task, tally = self._task(), self._tally
        limits = limits_of(task.own_limits, self._spec_builder.current_config(task))
        if why := tally.against_call(asked.call.id, asked.facts.effect, limits):
            return Verdict("stop", why)
        policy = self._spec_builder.policy(task, has_judge=self._has_judge)
        reply = None if self._is_outside else tally.replies
        cleared = authorize(db, self._turn, asked, policy, reply, tally.allowed, self._clock.now())
        if isinstance(cleared, Decision):
            self._record(db, cleared)
            return Verdict("allow" if cleared.allowed else "refuse", cleared.why)
        if cleared.action == "wait":
            self._notify(db, Notice.APPROVAL_NEEDED, unless=("never",))
        return cleared

    async def _reserve(self, asked: Reserve) -> Grant:
        task, so_far = self._task(), turns.get(self._store.db, self._turn.id)
        keys, tokens = self._spec_builder.current_config(task), so_far.input_tokens + so_far.output_tokens
        limits = limits_of(task.own_limits, keys)
        if why := self._tally.against_request(tokens, limits):
            return Grant(0, 0, why)
        if limits.tokens:
            asked = structs.replace(asked, max_tokens=min(asked.max_tokens, limits.tokens - tokens))
        grant = await self._budget.reserve(self._turn, keys, asked)
        return structs.replace(grant, capped=True) if limits.tokens else grant

    def _notify(self, db: Connection, notice: Notice, *, unless: tuple[str, ...]) -> None:
        task = self._task()
        if self._spec_builder.current_config(task).notify not in unless:
            deliveries.notify(db, task.workflow, notice, self._clock.now())

    def _task(self) -> Task:
        return tasks.existing(self._store.db, self._turn.task)
