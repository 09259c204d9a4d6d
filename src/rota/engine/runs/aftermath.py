"""What follows from the end of a run that started. Values in, values out."""

from typing import NamedTuple

from rota.config.tables import Workflow
from rota.core.durations import HOUR
from rota.core.outcomes import FAILURES, Ending, Outcome, Reason
from rota.store.deliveries import CUT_SHORT, Notice, Ping

_PINGS = {
    Outcome.SUCCESS: Ping.SUCCESS,
    Outcome.SKIPPED: Ping.SUCCESS,  # The precheck ran, so the workflow is alive.
    Outcome.FAILED: Ping.FAILURE,
    Outcome.TIMED_OUT: Ping.FAILURE,
    Outcome.LIMITED: Ping.FAILURE,
    Outcome.BLOCKED: Ping.FAILURE,
    Outcome.INTERRUPTED: Ping.FAILURE,
}


class Aftermath(NamedTuple):
    failures: int
    retry: bool
    pause: bool
    notice: Notice | None
    ping: Ping | None


def aftermath(
    workflow: Workflow, ending: Ending, *, attempt: int, failures_before: int, cut_short_again: bool
) -> Aftermath:
    outcome = ending.outcome
    failed = outcome in FAILURES
    failures = 0 if outcome is Outcome.SUCCESS else failures_before + failed
    pause = failed and workflow.pause_after is not None and failures >= workflow.pause_after
    retry = failed and not pause and attempt < workflow.retries
    notice = Notice.PAUSED if pause else _notice(workflow, ending, failures_before, cut_short_again)
    ping = Ping.FAILURE if ending.reason is Reason.UNHANDLED else _PINGS.get(outcome)
    return Aftermath(
        failures,
        retry,
        pause,
        None if workflow.notify == "never" else notice,
        ping if workflow.ping else None,
    )


def _notice(workflow: Workflow, ending: Ending, failures_before: int, cut_short_again: bool) -> Notice | None:
    """A streak of failures is told once, when retries have not cured it, and once more when it ends."""
    outcome, always = ending.outcome, workflow.notify == "always"
    if outcome in CUT_SHORT:
        is_news = not cut_short_again and ending.reason is not Reason.SHUTDOWN
        return CUT_SHORT[outcome] if always or is_news else None
    if outcome in FAILURES and (always or failures_before == workflow.retries):
        return Notice.FAILING
    if outcome is Outcome.SUCCESS and failures_before > workflow.retries:
        return Notice.RECOVERED
    return Notice.RAN if always and outcome is not Outcome.SKIPPED else None


def backoff(attempt: int) -> float:
    """Seconds of awake time before this retry."""
    return float(min(5 * 3 ** (attempt - 1), HOUR))
