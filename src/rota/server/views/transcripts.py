"""A task's conversation in whole runs, as `rota show` prints it: the sections of `reading`, unfolded."""

import re

from rota.core.errors import Invalid
from rota.server.views.context import ViewContext
from rota.server.views.labels import say_ending
from rota.server.views.reading import BY_HAND_HEADING, Section, all_lines, sections_before
from rota.server.views.shapes import Transcript, TranscriptRun
from rota.server.views.tasks import say_usage, task_views
from rota.store import turns
from rota.store.rows import NO_END
from rota.store.tasks import Task
from rota.store.turns import Turn

TURNS_TO_A_RUN = 10  # How much of a conversation by hand fills a page.


def transcript(
    context: ViewContext, task: Task, *, how_many: int = 1, before: str | None = None
) -> Transcript:
    """`before` is a run's number or, for the conversation that came before any run, `t` and a turn's."""
    place = re.fullmatch(r"(t?)([0-9]{1,19})", before or str(NO_END))
    if place is None or int(place[2]) > NO_END:
        raise Invalid("`before` must be the value that the last page gave as `earlier`.")
    sections, more = ([], False) if place[1] else sections_before(context, task, how_many, int(place[2]))
    shown_runs = [_transcript_run(context, task, section) for section in sections]
    earlier = str(sections[0].key) if more else None
    if earlier is None:
        most = 0 if shown_runs else how_many * TURNS_TO_A_RUN
        start = int(place[2]) if place[1] else NO_END
        found = turns.before_any_run(context.db, task.id, before=start, limit=most + 1)
        if len(found) > most:
            earlier = f"t{found.pop(0).id + 1}"
        if found:
            shown_runs = [_by_hand(context, task, found)]
    return Transcript(task_views(context, [task])[0], shown_runs, earlier)


def _transcript_run(context: ViewContext, task: Task, section: Section) -> TranscriptRun:
    lines = all_lines(context, task, turns.of_run(context.db, task.id, section.key))
    return TranscriptRun(section.run, section.heading, lines, section.closing_words)


def _by_hand(context: ViewContext, task: Task, shown: list[Turn]) -> TranscriptRun:
    closing = f"{say_ending(shown[-1].ending).rstrip('.')} · {say_usage(shown)}"
    return TranscriptRun(None, BY_HAND_HEADING, all_lines(context, task, shown), closing)
