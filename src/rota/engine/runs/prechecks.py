"""Whether what a precheck found lets the run go on."""

from contextlib import suppress
from sqlite3 import Connection
from typing import Literal, NamedTuple

from msgspec import Struct

from rota.core.clock import Instant
from rota.core.durations import HOUR, MINUTE
from rota.core.outcomes import Reason, Trigger
from rota.engine.runs.active_run import ActiveRun
from rota.execution.output import Output
from rota.store import deliveries, workflows
from rota.store.deliveries import Notice
from rota.store.rows import Unreadable, from_json
from rota.store.workflows import WorkflowRow

_FAILING, _PASSING = "failing", "passing"


class Finding(NamedTuple):
    go_on: bool
    state: str | None = None  # What the next is compared with. None when this one says nothing about that.


class _News(Struct):
    """A state that runs have started for, none of which has succeeded."""

    state: str
    run: int  # The latest of them.
    at: Instant
    tries: int


def weigh(
    run_if: Literal["succeeds", "fails", "changes"], exit_code: int, output: Output, handled: str | None
) -> Finding:
    if run_if == "succeeds":
        return Finding(exit_code == 0)
    if run_if == "fails":
        return Finding(handled != _FAILING, _FAILING) if exit_code else Finding(False, _PASSING)
    if exit_code and not output.length:
        return Finding(False)  # It saw nothing, so a dropped connection is not two changes.
    return Finding(output.hash.hexdigest() != handled, output.hash.hexdigest())


def reason_to_skip(
    db: Connection, active_run: ActiveRun, code: int, output: Output, now: Instant
) -> Reason | None:
    """Note what the precheck found. News stays news until `use_up_news`."""
    workflow, row = active_run.definition.workflow, workflows.get(db, active_run.definition.id)
    finding, news = weigh(workflow.run_if, code, output, row.precheck), _news_of(row)
    if finding.state is None:
        if finding.go_on:
            return None
        return Reason.UNHANDLED if news else Reason.PRECHECK
    if not finding.go_on:
        was_failing = _FAILING in (row.precheck, news and news.state)
        if finding.state == _PASSING and was_failing and workflow.notify != "never":
            deliveries.notify(db, row.id, Notice.RECOVERED, now)
        if news or finding.state != row.precheck:
            workflows.remember_precheck(db, row.id, finding.state)
        return Reason.PRECHECK
    tries = 0
    if news and news.state == finding.state:
        tries = news.tries
        if active_run.request.trigger is Trigger.SCHEDULE and 0 <= now - news.at < _backoff(tries):
            return Reason.UNHANDLED
    workflows.note_precheck_news(db, row.id, _News(finding.state, active_run.run, now, tries + 1))
    return None


def use_up_news(db: Connection, workflow: int, run: int) -> None:
    """For the transaction that records the run's success."""
    if (news := _news_of(workflows.get(db, workflow))) and news.run == run:
        workflows.remember_precheck(db, workflow, news.state)


def _news_of(row: WorkflowRow) -> _News | None:
    with suppress(Unreadable):  # It only counts the tries, so the news itself is not lost.
        return from_json(row.precheck_news, _News, "a precheck") if row.precheck_news else None
    return None


def _backoff(tries: int) -> float:
    """The first repeat is free, since most failures pass."""
    return 0 if tries < 2 else min(10 * MINUTE * 2.0 ** min(tries - 2, 10), 6 * HOUR)
