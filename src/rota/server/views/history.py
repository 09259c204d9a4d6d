"""Past runs: by day, as plots, and the milestones of one."""

from collections.abc import Callable, Iterator
from itertools import groupby
from sqlite3 import Connection
from statistics import median

from msgspec import Struct

from rota.connectors.source import Item
from rota.core.errors import Invalid
from rota.core.outcomes import OPEN, Outcome
from rota.core.text import dollars, listed
from rota.server.views.context import ViewContext
from rota.server.views.explanations import cause_of
from rota.server.views.formatting import capital, say_took
from rota.server.views.labels import BADGES
from rota.server.views.runs import run_views, workflow_id_of
from rota.server.views.shapes import Badge, RunView
from rota.store import events, history, runs, workflows
from rota.store.rows import NO_END, from_json
from rota.store.runs import Run

PLOTTED = 40


class RunsOfDay(Struct):
    words: str
    runs: list[RunView]


class HistoryView(Struct):
    days: list[RunsOfDay]  # Newest first.
    older: int | None  # Pass as `before` for the runs that precede these.


class Bar(Struct):
    run: RunView
    share: float  # Of the tallest.
    words: str


class Plot(Struct):
    title: str
    words: str
    bars: list[Bar]  # Oldest first.


class Milestone(Struct):
    badge: Badge
    when_words: str
    words: str


def run_history(
    context: ViewContext, name: str | None, outcome: str | None = None, *, limit: int, before: int
) -> HistoryView:
    db, moment = context.db, context.moment()
    workflow = None if name is None else workflow_id_of(context, name)
    if outcome is None:
        found = runs.newest(db, workflow, limit=limit + 1, before=before)
    elif outcome in set(Outcome):
        found = history.with_outcome(db, Outcome(outcome), workflow, limit=limit + 1, before=before)
    else:
        raise Invalid(f"A run's outcome is {listed(Outcome, 'or')}.")
    shown = found[:limit]
    views = {view.id: view for view in run_views(context, shown)}
    days = groupby(shown, lambda run: moment.say_day(run.created_at))
    return HistoryView(
        [RunsOfDay(capital(day), [views[run.id] for run in its_runs]) for day, its_runs in days],
        shown[-1].id if found[limit:] else None,
    )


def has_history(db: Connection, name: str) -> bool:
    """True of a removed workflow too, and false of one that has never been valid."""
    return workflows.named(db, name) is not None


def plots(context: ViewContext, name: str) -> list[Plot]:
    """Of duration and of cost, where two or more of the latest runs have one."""
    latest = runs.newest(context.db, workflow_id_of(context, name), limit=PLOTTED, before=NO_END)
    ran = [run for run in reversed(latest) if run.outcome not in OPEN and run.outcome is not Outcome.SKIPPED]
    views = {view.id: view for view in run_views(context, ran)}

    def plot(title: str, values: dict[int, float], say: Callable[[float], str]) -> Iterator[Plot]:
        if len(values) > 1 and (most := max(values.values())) > 0:
            bars = [Bar(views[run], max(value, 0) / most, say(value)) for run, value in values.items()]
            yield Plot(title, f"Usually {say(median(values.values()))}, at most {say(most)}", bars)

    took = {run.id: run.ended_at - run.started_at for run in ran if run.started_at and run.ended_at}
    costs = {run.id: run.cost for run in ran if run.cost is not None}
    return [*plot("Duration", took, say_took), *plot("Cost", costs, dollars)]


def has_open_run(context: ViewContext, name: str) -> bool:
    """Whether it has a run to stop, even one that is only queued."""
    return history.has_open_run(context.db, workflow_id_of(context, name))


def item_of(db: Connection, run: Run) -> str | None:
    """The id by which to run the workflow on this run's item again."""
    if not run.event:
        return None
    return from_json(events.get(db, run.event).item, Item, f"run {run.id}'s event").id


def milestones_of(context: ViewContext, run: Run, view: RunView) -> Iterator[Milestone]:
    moment = context.moment()
    when, cause = cause_of(context.db, run, moment)
    yield Milestone(BADGES["idle"], when, capital(cause))
    if run.started_at:
        waited = run.started_at - run.created_at
        words = f"Started on the worker {run.worker}" if run.worker else "Started"
        words += f" after {say_took(waited)} in the queue" if waited >= 1 else ""
        yield Milestone(BADGES["running"], capital(moment.say(run.started_at, seconds=True)), words)
    if run.outcome is not Outcome.RUNNING:
        ended = capital(moment.say(run.ended_at, seconds=True)) if run.ended_at else ""
        yield Milestone(view.badge, "Now" if run.outcome in OPEN else ended, view.words)
