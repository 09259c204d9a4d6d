"""Finding the terminal of a run or a service."""

from typing import NamedTuple

from rota.core.errors import Refused
from rota.core.outcomes import OPEN, Outcome
from rota.server.views.context import ViewContext
from rota.server.views.runs import find_run, workflow_id_of
from rota.server.views.services import one_service
from rota.server.views.shapes import Going
from rota.store import runs
from rota.system.process.logs import Log
from rota.system.process.pty import Terminal


class Attachable(NamedTuple):
    terminal: Terminal
    log: Log


async def going_run(context: ViewContext, name: str) -> Going:
    """The workflow's newest run that has started, or else the one that is about to."""
    still_open = runs.still_open(context.db, workflow_id_of(context, name))
    if not still_open:
        raise Refused(f"{name} is not running. `rota logs {name}` prints its last run.")
    run = max(still_open, key=lambda run: (run.outcome is not Outcome.QUEUED, run.id))
    return Going(run.id, terminal=await _once_started(context, run.id) is not None)


async def run_terminal(context: ViewContext, run: int) -> Attachable:
    if found := await _once_started(context, run):
        return found
    raise Refused(f"Run {run} is not on a terminal, or has ended. `rota logs` prints its output.")


async def service_terminal(context: ViewContext, name: str) -> Attachable:
    resident = context.services.find(name)
    await context.services.changed.until(
        lambda: resident.process or resident.next_start or not resident.is_kept
    )
    if resident.process and resident.process.child.terminal:
        return Attachable(resident.process.child.terminal, resident.process.log)
    raise Refused(f"{name} is not running. {one_service(context, name).words}")


async def _once_started(context: ViewContext, number: int) -> Attachable | None:
    """Waits while a run that is to have a terminal is queued, in its precheck, or not yet on record."""
    while (run := find_run(context.db, number)).outcome in OPEN:
        terminal, log = context.terminals.get(run.pid or 0), context.logs.opened(number)
        if terminal and log:
            return Attachable(terminal, log)
        definition = context.catalog.by_id.get(run.workflow)
        keys = definition.workflow if definition else None
        if not (keys and (keys.tty or keys.terminal)) or keys.run_on:
            break
        await context.store.changed.next()
    return None
