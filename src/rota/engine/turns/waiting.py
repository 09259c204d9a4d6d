"""Waiting for an answer, for as much awake time as `answer_within` gives, across restarts."""

from sqlite3 import Connection

from rota.core.actors import ROTA
from rota.core.cancellation import Halt
from rota.core.clock import Clock, Timer
from rota.core.durations import MINUTE
from rota.core.signal import Signal
from rota.store import questions
from rota.store.database import Store
from rota.store.questions import Answer, Question

_STEP = 5 * MINUTE  # How often the time used up is saved, and so the most that a restart can add.


class Waits:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._answered = Signal()

    def answer(self, question: Question, given: Answer, actor: str, comment: str = "") -> bool:
        """Return False when someone else answered first."""
        with self._store.transaction() as db:
            self._store.after_commit(self._answered.send)
            return questions.answer(db, question, given, actor, self._clock.now(), comment)

    async def until_answered(self, question: Question, within: int, halt: Halt) -> Answer | None:
        """`within` of 0 is for ever. None means that it was halted first."""
        timer: Timer | None = None

        def count_from(used: float) -> None:
            nonlocal timer
            self._store.soon(lambda db: self._note(db, question, used, within))
            if step := min(_STEP, max(within - used, 0)):
                timer = self._clock.call_later(step, lambda: count_from(used + step))

        def answer() -> Answer | None:
            current = questions.get(self._store.db, question.id)
            return current.answer if current else Answer.WITHDRAWN

        if within and not answer():
            count_from(question.awake)
        try:
            await halt.wait(self._answered, answer)
        finally:
            if timer:
                timer.cancel()
        return answer()

    def _note(self, db: Connection, question: Question, used: float, within: int) -> None:
        questions.note_awake(db, question.id, used)
        if used >= within:
            self.answer(question, Answer.EXPIRED, ROTA.name)
