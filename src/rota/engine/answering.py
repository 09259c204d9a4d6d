"""The person's yes or no."""

from msgspec import structs

from rota.core.actors import Actor, Level
from rota.core.errors import Forbidden, NotFound, Refused
from rota.core.redaction import REDACTED
from rota.engine.authoring import Author
from rota.engine.engine import Engine
from rota.guard.allowances import narrowest
from rota.store import questions, tasks
from rota.store.questions import Answer, Question
from rota.store.tasks import Task
from rota.turns.briefing import Briefer


def find_question(engine: Engine, reference: str) -> Question:
    number = reference.lower().removeprefix("q")
    known = number.isascii() and number.isdigit() and len(number) < 18
    if known and (question := questions.get(engine.store.db, int(number))):
        return question
    if reference[:1] == "o" and reference[1:].isdecimal():
        raise NotFound(f"{reference[:40]} is no question. Use `rota outbox post` or `rota outbox discard`.")
    raise NotFound(f"There is no question {reference[:40]!r}. `rota needs` lists what waits for you.")


def answer(engine: Engine, question: Question, given: Answer, actor: Actor, comment: str = "") -> None:
    if not engine.waits.answer(question, given, actor.name, comment):
        settled = questions.get(engine.store.db, question.id) or question
        raise Refused(f"Question q{question.id} is no longer open: it was {settled.answer}.")


async def allow_from_now_on(engine: Engine, question: Question, actor: Actor) -> tuple[str, str]:
    """Save the narrowest entry that covers the call, and return its key and itself."""
    task = tasks.existing(engine.store.db, question.task)
    if actor.level < Level.OWNER:
        raise Forbidden("Only the owner may allow a call for good. Allow it once instead.")
    if question.answer:
        raise Refused(f"Question q{question.id} is no longer open: it was {question.answer}.")
    saved = always_entry(engine.briefer, task, question)
    if saved is None:
        raise Refused(
            "This kind of call is always asked about, so no entry could allow it. Allow it once instead."
        )
    key, entry = saved
    keys = engine.briefer.current_keys(task)
    entries = list(dict.fromkeys([*getattr(keys, key), entry]))
    if definition := engine.catalog.by_id.get(task.workflow or 0):
        await Author(engine, actor).update(definition.name, {key: entries})
    else:
        with engine.store.transaction() as db:
            tasks.set_keys(db, task.id, structs.replace(keys, **{key: entries}))
    return saved


def always_entry(briefer: Briefer, task: Task, question: Question) -> tuple[str, str] | None:
    """None for a call with a hidden part, since an entry made from it would allow something else."""
    _, facts = question.about
    return None if briefer.is_wary(task) or REDACTED in facts.target else narrowest(facts)
