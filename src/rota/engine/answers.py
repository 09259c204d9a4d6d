"""Finding a question, and recording the person's answer to it."""

from sqlite3 import Connection

from msgspec import structs

from rota.core.actors import Actor, Level
from rota.core.errors import Forbidden, NotFound, Refused
from rota.core.redaction import REDACTED
from rota.engine.turns.questions import AnswerWaiter
from rota.engine.turns.specs import SpecBuilder
from rota.engine.workflows import WorkflowService
from rota.sandbox.policy import narrowest
from rota.store import questions, tasks
from rota.store.database import Store
from rota.store.questions import Answer, Question
from rota.store.tasks import Task


def find_question(db: Connection, reference: str) -> Question:
    number = reference.lower().removeprefix("q")
    known = number.isascii() and number.isdigit() and len(number) < 18
    if known and (question := questions.get(db, int(number))):
        return question
    if reference[:1] == "o" and reference[1:].isdecimal():
        raise NotFound(f"{reference[:40]} is no question. Use `rota outbox post` or `rota outbox discard`.")
    raise NotFound(f"There is no question {reference[:40]!r}. `rota needs` lists what waits for you.")


def answer(
    db: Connection, waiter: AnswerWaiter, question: Question, given: Answer, actor: Actor, comment: str = ""
) -> None:
    if not waiter.answer(question, given, actor.name, comment):
        settled = questions.get(db, question.id) or question
        raise Refused(f"Question q{question.id} is no longer open: it was {settled.answer}.")


async def allow_from_now_on(
    store: Store, spec_builder: SpecBuilder, workflow_service: WorkflowService, question: Question
) -> tuple[str, str]:
    """Save the narrowest entry that covers the call, and return its key and itself."""
    task = tasks.existing(store.db, question.task)
    if workflow_service.actor.level < Level.OWNER:
        raise Forbidden("Only the owner may allow a call for good. Allow it once instead.")
    if question.answer:
        raise Refused(f"Question q{question.id} is no longer open: it was {question.answer}.")
    saved = always_entry(spec_builder, task, question)
    if saved is None:
        raise Refused(
            "This kind of call is always asked about, so no entry could allow it. Allow it once instead."
        )
    key, entry = saved
    config = spec_builder.current_config(task)
    entries = list(dict.fromkeys([*getattr(config, key), entry]))
    if definition := workflow_service.catalog.by_id.get(task.workflow or 0):
        await workflow_service.update(definition.name, {key: entries})
    else:
        with store.transaction() as db:
            tasks.set_config(db, task.id, structs.replace(config, **{key: entries}))
    return saved


def always_entry(spec_builder: SpecBuilder, task: Task, question: Question) -> tuple[str, str] | None:
    """None for a call with a hidden part, since an entry made from it would allow something else."""
    _, facts = question.about
    return None if spec_builder.is_untrusted(task) or REDACTED in facts.target else narrowest(facts)
