"""Calls that wait for the person's yes or no."""

from enum import StrEnum
from sqlite3 import Connection

from rota.core.clock import Instant
from rota.core.protocol.entries import ToolCall
from rota.core.protocol.messages import Facts
from rota.store import turns
from rota.store.rows import Row, from_json, insert, to_json, update
from rota.store.turns import Turn


class Answer(StrEnum):
    ALLOWED = "allowed"
    DENIED = "denied"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Question(Row):
    table = "questions"
    id: int
    task: int
    turn: int
    fingerprint: str
    call: str
    facts: str
    why: str
    asked_at: Instant
    awake: float
    answer: Answer | None
    actor: str | None
    comment: str

    @property
    def about(self) -> tuple[ToolCall, Facts]:
        what = f"question q{self.id}"
        return from_json(self.call, ToolCall, what), from_json(self.facts, Facts, what)


def ask(
    db: Connection, turn: Turn, fingerprint: str, call: ToolCall, facts: Facts, why: str, now: Instant
) -> int:
    return insert(
        db,
        "questions",
        task=turn.task,
        turn=turn.id,
        fingerprint=fingerprint,
        call=to_json(call),
        facts=to_json(facts),
        why=why,
        asked_at=now,
    )


def answer(
    db: Connection, question: Question, given: Answer, actor: str, now: Instant, comment: str = ""
) -> bool:
    """Return False when someone else answered first."""
    changed = db.execute(
        """UPDATE questions SET answer = ?, actor = ?, comment = ?, answered_at = ?
           WHERE id = ? AND answer IS NULL""",
        (given, actor, comment, now, question.id),
    )
    if changed.rowcount:
        turns.add_time(db, question.task, question.turn, waited=max(now - question.asked_at, 0))
    return changed.rowcount == 1


def note_awake(db: Connection, question: int, seconds: float) -> None:
    update(db, "questions", question, awake=seconds)


def get(db: Connection, question: int) -> Question | None:
    return Question.first(db, "WHERE id = ?", question)


def unanswered(db: Connection) -> list[Question]:
    return Question.select(db, "INDEXED BY open_questions WHERE answer IS NULL ORDER BY id")


def latest_of(db: Connection, turn: Turn) -> Question | None:
    return Question.first(db, "WHERE task = ? AND turn = ? ORDER BY id DESC", turn.task, turn.id)
