"""A task's conversation in whole runs, as `rota show` prints it. `reading` serves a reader who stays."""

import re
from sqlite3 import Connection

from rota.core.errors import Invalid
from rota.core.outcomes import Outcome
from rota.store import entries, runs, turns
from rota.store.rows import NO_END
from rota.store.runs import Run
from rota.store.tasks import Task
from rota.store.turns import Turn
from rota.views.context import ViewContext
from rota.views.endings import say_ending
from rota.views.lines import fold
from rota.views.moment import Moment
from rota.views.runs import run_views
from rota.views.shapes import Chapter, Line, RunView, Transcript
from rota.views.tasks import say_usage, task_views

MOST_RECORDS = 200  # Of runs that started nothing, on one page.
TURNS_TO_A_RUN = 10  # How much of a conversation by hand fills a page.


def transcript(
    context: ViewContext, task: Task, *, how_many: int = 1, before: str | None = None
) -> Transcript:
    """`before` is a run's number or, for the conversation that came before any run, `t` and a turn's."""
    place = re.fullmatch(r"(t?)([0-9]{1,19})", before or str(NO_END))
    if place is None or int(place[2]) > NO_END:
        raise Invalid("`before` must be the value that the last page gave as `earlier`.")
    chapters, earlier = ([], None) if place[1] else _runs(context, task, how_many, int(place[2]))
    if earlier is None:
        most = 0 if chapters else how_many * TURNS_TO_A_RUN
        start = int(place[2]) if place[1] else NO_END
        found = turns.before_any_run(context.db, task.id, before=start, limit=most + 1)
        if len(found) > most:
            earlier = f"t{found.pop(0).id + 1}"
        if found:
            chapters = [
                Chapter(
                    None, say_heading(None), _lines_of(context.db, found, context.moment()), _closing(found)
                )
            ]
    return Transcript(task_views(context, [task])[0], chapters, earlier)


def records_before(db: Connection, task: Task, how_many: int, before: int) -> tuple[list[Run], bool]:
    """So many runs that had a turn, with the records among them, and whether there are earlier ones."""
    with_turns = turns.runs_with_turns(db, task.id, before=before, limit=how_many + 1)
    start = with_turns[how_many - 1] if len(with_turns) > how_many else 0
    records = runs.of_task(db, task.id, start=start, before=before, limit=MOST_RECORDS + how_many)
    return records, start > 0 or len(records) == MOST_RECORDS + how_many


def _runs(context: ViewContext, task: Task, how_many: int, before: int) -> tuple[list[Chapter], str | None]:
    moment, (records, more) = context.moment(), records_before(context.db, task, how_many, before)
    chapters = [
        _chapter(context.db, task, *each, moment)
        for each in zip(records, run_views(context, records), strict=True)
    ]
    return chapters, str(records[0].id) if more else None


def _chapter(db: Connection, task: Task, run: Run, view: RunView, moment: Moment) -> Chapter:
    its_turns = turns.of_run(db, task.id, run.id)
    return Chapter(view, say_heading(view), _lines_of(db, its_turns, moment), say_closing(view, its_turns))


def say_heading(view: RunView | None) -> str:
    return f"Run {view.id}, {view.when_words}" if view else "Conversation"


def say_closing(view: RunView, its_turns: list[Turn]) -> str:
    closing = [view.words.rstrip("."), view.took_words, say_usage(its_turns) if its_turns else ""]
    if len(its_turns) > 1 and its_turns[-1].outcome is not Outcome.SUCCESS:
        closing.append(f"Your last message: {say_ending(its_turns[-1].ending)}")
    return " · ".join(filter(None, closing))


def _closing(shown: list[Turn]) -> str:
    return f"{say_ending(shown[-1].ending).rstrip('.')} · {say_usage(shown)}"


def _lines_of(db: Connection, shown: list[Turn], moment: Moment) -> list[Line]:
    return [line for turn in shown for line in fold(turn, entries.of_turn(db, turn), moment)]
