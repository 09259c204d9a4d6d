"""What needs the person. It is a query, with no store of its own."""

import os
from collections.abc import Iterator

from rota.core.errors import RotaError
from rota.core.outcomes import Reason
from rota.core.paths import abbreviated
from rota.core.redaction import Redactor
from rota.core.text import call_on_one_line, count, exact, one_line, printable
from rota.core.versions import version_of
from rota.engine.answers import always_entry
from rota.engine.catalog import Catalog
from rota.engine.quarantine import PREFIX
from rota.engine.turns.specs import working_folder
from rota.sandbox import files, names
from rota.sandbox.files import short
from rota.sandbox.quarantine import QuarantineItem
from rota.server.views.context import ViewContext
from rota.server.views.events import event_needs, source_needs
from rota.server.views.outbox import outbox_needs
from rota.server.views.shapes import AskedCall, Need
from rota.server.views.worktrees import unlanded
from rota.store import questions, runs, tasks, turns, workflows
from rota.store.questions import Question
from rota.store.rows import Unreadable, readable

_LARGEST_SHOWN = 8000  # Bytes.
_MOST_LISTED = 30

_LEFT = (
    "Other programs run or obey this path, and Rota cannot tell whether you or the agent made it. "
    "It has not been touched, and Rota will not obey it until you keep it."
)
_MOVED = "Other programs run or obey this path, and nobody has allowed the change. It is now in {}."


def aside_needs(context: ViewContext) -> Iterator[Need]:
    db = context.db
    for item in context.quarantined():
        reference, task = PREFIX + item.id, tasks.get(db, item.task)
        name = one_line(_name(item.path or os.path.basename(item.location)), 1000)
        if item.stored:
            words, why = f"{name} was set aside.", _MOVED.format(_name(item.stored))
            yes, no = "put it back", "delete it"
        else:
            words = f"{name} {'changed' if item.link else 'appeared'} while an agent's command ran."
            why, yes, no = _LEFT, "keep it", "set it aside"
        hint = f"rota allow {reference} to {yes}, or rota deny {reference} to {no}"
        if not item.path:
            why += " There is no record of where it was, so to have it back, move it yourself."
            hint = f"rota deny {reference} to {no}"
        detail = Redactor(context.catalog.resolver.secrets()).text(_preview(item))
        yield Need(
            reference,
            "set_aside",
            workflows.get(db, task.workflow).name if task and task.workflow else None,
            words,
            task=task.id if task else None,
            why=why,
            detail=detail,
            hint=hint,
            moved=bool(item.stored),
            version=version_of(text=(words, detail), file=_stamp(item.location)),
        )


def _name(path: str) -> str:
    return printable(os.fsencode(abbreviated(path)).decode(errors="replace"))


def _preview(item: QuarantineItem) -> str:
    path = item.location
    if target := files.link_at(path):
        return f"[A link to {_name(target)}]"
    if not os.path.lexists(path):
        return f"[The link to {_name(item.link or '')} was removed.]"
    try:
        if os.path.isdir(path):
            inside = sorted(os.listdir(path))
            more = ["…"] if inside[_MOST_LISTED:] else []
            return "\n".join(["[A folder]", *map(_name, inside[:_MOST_LISTED]), *more])
        if names.looks_secret(item.path or path):
            return "[It may hold keys. Open it to read it.]"
        if os.path.getsize(path) > _LARGEST_SHOWN:
            return "[Too long to show here. Open it to read it.]"
        contents = files.read(path)
        return printable(contents.data.decode(errors="replace")) if contents else ""
    except (OSError, RotaError):
        return "[It cannot be read.]"


def _stamp(path: str) -> tuple[int, ...]:
    """For a file whose text is not shown. Git changes a folder's time all day, so that does not count."""
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return (status.st_ino,) if os.path.isdir(path) else (status.st_ino, status.st_ctime_ns)


_VERBS = {"write": "Write", "command": "Run", "fetch": "Fetch", "read": "Read", "edit": "Edit"}


def needs(context: ViewContext) -> list[Need]:
    asked = [_question_or_damage(context, question) for question in questions.unanswered(context.db)]
    return [
        *_locked(context),
        *asked,
        *outbox_needs(context),
        *event_needs(context),
        *unlanded(context.db),
        *aside_needs(context),
        *source_needs(context),
        *_invalid(context.catalog),
    ]


def _question_or_damage(context: ViewContext, question: Question) -> Need:
    try:
        return question_need(context, question)
    except Unreadable as error:
        words = f"Task {question.task} waits for an answer. {error}"
        hint = f"rota stop {question.task}"
        return Need(f"invalid-q{question.id}", "invalid", None, words, question.task, hint=hint)


def question_need(context: ViewContext, question: Question) -> Need:
    task, (_, facts) = tasks.existing(context.db, question.task), question.about
    target, reference = facts.target, f"q{question.id}"
    if facts.effect in ("read", "write", "edit"):
        target = short(target, working_folder(context.paths, context.db, task))
    verb, preview = _VERBS.get(facts.effect, "Use"), "" if facts.preview == target else facts.preview
    words = call_on_one_line(f"{verb} {target}")
    shown_whole = words.endswith(f" {target}")
    always = always_entry(context.spec_builder, task, question)
    return Need(
        id=reference,
        kind="question",
        workflow=workflows.get(context.db, task.workflow).name if task.workflow else None,
        words=words,
        task=task.id,
        why=question.why,
        detail="\n".join(filter(None, ["" if shown_whole else target, preview])),
        hint=f"rota allow {reference}{' [--always]' if always else ''}, or rota deny {reference}",
        always=always[1] if always else None,
        always_words=f"would allow {exact(always[1])} from now on" if always else "",
        call=AskedCall(verb, target, preview, is_diff="\n@@ " in preview),
    )


def _locked(context: ViewContext) -> Iterator[Need]:
    if context.catalog.resolver.keychain.locked:
        db, keys = context.db, context.spec_builder.current_config
        queued = runs.queued(db)
        stuck = {run.workflow for run in queued if run.reason is Reason.LOCKED}
        held = sum(run.workflow in stuck and run.reason in (Reason.LOCKED, Reason.BACKLOG) for run in queued)
        at_work = [tasks.existing(db, turn.task) for turn in turns.still_open(db)]
        held += sum(context.catalog.resolver.is_locked_out(keys(task)) for task in readable(at_work, keys))
        holding = f", which holds {count(held, 'run')}" if held else ""
        yield Need("locked", "locked", None, f"The keychain is locked{holding}.", hint="rota unlock")


def _invalid(catalog: Catalog) -> Iterator[Need]:
    for number, each in enumerate(catalog.config.problems, 1):
        yield Need(f"invalid-{number}", "invalid", each.name if each.kind == "workflow" else None, str(each))
