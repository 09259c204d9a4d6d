"""Runs over time: by day, as plots, and in half-hour slots."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from sqlite3 import Connection
from statistics import median

from msgspec import Struct

from rota.connectors.source import Item
from rota.core.clock import Instant
from rota.core.durations import DAY, MINUTE
from rota.core.errors import Invalid
from rota.core.outcomes import OPEN, Outcome
from rota.core.text import count, dollars, listed
from rota.schedule.timetable import Timetable
from rota.server.views.context import ViewContext
from rota.server.views.explanations import cause_of
from rota.server.views.formatting import capital, say_took
from rota.server.views.labels import BADGES
from rota.server.views.overview import say_tally
from rota.server.views.runs import run_views, workflow_id_of
from rota.server.views.shapes import Badge, Colour, RunView, WorkflowView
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


def is_going(context: ViewContext, name: str) -> bool:
    """Whether it has a run to stop, even one that is only queued."""
    return history.has_open_run(context.db, workflow_id_of(context, name))


def item_of(db: Connection, run: Run) -> str | None:
    """The id by which to run the workflow on this run's item again."""
    if not run.event:
        return None
    return from_json(events.get(db, run.event).item, Item, f"run {run.id}'s event").id


def life_of(context: ViewContext, run: Run, view: RunView) -> Iterator[Milestone]:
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


SLOT = 30 * MINUTE
MOST_RECORDS = 1500  # Of one workflow: a run a minute, and a few more.

_WORST_LAST = ("grey", "green", "blue", "yellow", "red")
_LABELLED_HOURS = (0, 6, 12, 18)


class TimelineSlot(Struct):
    """Neighbouring slots that look alike. Places are shares of the whole line, from 0 to 1."""

    start: float
    width: float
    colour: Colour  # That of the worst outcome in it.
    words: str
    run: int | None  # The latest with that outcome. None for times that are still to come.


class TimelineRow(Struct):
    workflow: WorkflowView
    stretches: list[TimelineSlot]
    words: str
    unread: float  # How much of the line lies before the records that were read.


class Timeline(Struct):
    hours: list[tuple[float, str]]
    now: float
    tracks: list[TimelineRow]


def timeline(context: ViewContext, shown: Sequence[WorkflowView]) -> Timeline:
    line = _Line(context)
    return Timeline(list(line.hours()), line.now, [line.track(each) for each in shown])


class _Line:
    def __init__(self, context: ViewContext) -> None:
        self._context, self._moment = context, context.moment()
        # Slots keep to the clock, so that nothing shifts from one look to the next.
        self._begins = (self._moment.now - DAY) // SLOT * SLOT
        self._slots = int(2 * DAY // SLOT) + 1
        self.now = self._place(self._moment.now)

    def hours(self) -> Iterator[tuple[float, str]]:
        # By the quarter of an hour, as some zones are.
        for instant in range(int(self._begins), int(self._start_of(self._slots)), int(15 * MINUTE)):
            local = datetime.fromtimestamp(instant, self._moment.zone)
            if local.minute == 0 and local.hour in _LABELLED_HOURS:
                yield self._place(instant), f"{local:%H:%M}" if local.hour else f"{local:%a}"

    def track(self, view: WorkflowView) -> TimelineRow:
        definition, now = self._context.catalog.by_name.get(view.name), self._moment.now
        if definition is None:
            return TimelineRow(view, [], f"Next: {view.next_words}", 0)
        rows = history.tally_by_slot(self._context.db, definition.id, self._begins, SLOT, among=MOST_RECORDS)
        tallies: dict[int, Counter[Outcome]] = defaultdict(Counter)
        worst: dict[int, tuple[int, int, Colour]] = {}
        total: Counter[Outcome] = Counter()
        for slot, outcome, _, number, latest in rows:
            colour = BADGES[outcome].colour
            tallies[slot][Outcome(outcome)] = number
            total[Outcome(outcome)] += number
            worst[slot] = max(worst.get(slot, (0, 0, colour)), (_WORST_LAST.index(colour), latest, colour))
        stretches, words = list(self._past(tallies, worst)), say_tally(total) or "No runs"
        is_cut = sum(records for _, _, records, _, _ in rows) == MOST_RECORDS
        words += f" in its latest {MOST_RECORDS:,} records" if is_cut else ""
        if view.next and (timetable := self._context.scheduler.timetable(definition)):
            stretches += self._ahead(timetable)
            due = timetable.count_between(now, now + DAY)
            words += f"; due {count(due, 'time')}" if due > 1 else f"; next {view.next_words}"
        else:
            words += f"; next {view.next_words}"
        return TimelineRow(view, stretches, words, min(worst) / self._slots if is_cut else 0)

    def _past(
        self, tallies: dict[int, Counter[Outcome]], worst: dict[int, tuple[int, int, Colour]]
    ) -> Iterator[TimelineSlot]:
        for slots in _neighbours({slot: colour for slot, (_, _, colour) in worst.items()}):
            tally: Counter[Outcome] = Counter()
            for slot in slots:
                tally.update(tallies[slot])
            start, end = self._start_of(slots[0]), min(self._start_of(slots[-1] + 1), self._moment.now)
            _, run, colour = worst[slots[-1]]
            yield self._stretch(slots, colour, f"{self._say_span(start, end)}: {say_tally(tally)}", run)

    def _ahead(self, timetable: Timetable) -> Iterator[TimelineSlot]:
        firsts: dict[int, Instant] = {}
        after = now = self._moment.now
        while (due := timetable.next_after(after)) and due <= now + DAY:
            slot = int((due - self._begins) // SLOT)
            firsts[slot], after = due, self._start_of(slot + 1) - 1
        for slots in _neighbours(dict.fromkeys(firsts, "blue")):
            first = firsts[slots[0]]
            last = timetable.last_until(self._start_of(slots[-1] + 1) - 1) or first
            times = count(timetable.count_between(first - 1, last), "time")
            yield self._stretch(slots, "blue", f"{self._say_span(first, last)}: due {times}", None)

    def _stretch(self, slots: list[int], colour: Colour, words: str, run: int | None) -> TimelineSlot:
        return TimelineSlot(slots[0] / self._slots, len(slots) / self._slots, colour, words, run)

    def _say_span(self, start: Instant, end: Instant) -> str:
        return capital(" to ".join(dict.fromkeys(map(self._moment.say, (start, end)))))

    def _start_of(self, slot: int) -> Instant:
        return self._begins + slot * SLOT

    def _place(self, instant: Instant) -> float:
        return (instant - self._begins) / (self._slots * SLOT)


def _neighbours(looks: dict[int, str]) -> Iterator[list[int]]:
    """The slots, in unbroken groups of one look."""
    for _, group in groupby(enumerate(sorted(looks)), lambda each: (each[1] - each[0], looks[each[1]])):
        yield [slot for _, slot in group]
