"""Routes about the daemon as a whole."""

from msgspec import Struct

from rota.core.actors import Level
from rota.core.outcomes import Outcome
from rota.server.api.routing import Call, Routes
from rota.server.views import confirmations
from rota.server.views.overview import Overview, overview
from rota.server.views.shapes import Done, Reloaded, Spend, Status
from rota.server.views.spend import spend
from rota.server.views.status import status
from rota.store import runs

route = Routes()


class _Environment(Struct):
    variables: dict[str, str]


@route("GET", "/status", Level.INVITED)
async def read_status(call: Call) -> Status:
    """The daemon's process, version and console address, and how its work stands."""
    return await status(call.views)


@route("GET", "/overview", Level.INVITED)
async def read_overview(call: Call) -> Overview:
    """What happened since the person last looked, what runs next, and today's spend."""
    return overview(call.views)


@route("GET", "/spend", Level.INVITED)
async def read_spend(call: Call) -> Spend:
    """What was spent in the last `?days=` (7)."""
    return spend(call.views, call.number("days", 7, most=36_500))


@route("POST", "/shutdown", Level.OWNER)
async def shut_down(call: Call) -> Done:
    """Stop the daemon, which ends the runs that are going."""
    call.engine.stop_asked.set()
    going = [run for run in runs.still_open(call.engine.store.db) if run.outcome is Outcome.RUNNING]
    return confirmations.ending_runs(call.views, "Stopping the daemon.", going)


@route("POST", "/reload", Level.OWNER)
async def reload(call: Call) -> Reloaded:
    """Read the config files now, and say what changed and what is wrong."""
    await call.engine.reload()
    return confirmations.reloaded(call.views.catalog)


@route("POST", "/environment", Level.OWNER)
async def take_environment(call: Call) -> Done:
    """Give the daemon model keys from a shell, as `variables`, until it stops."""
    call.engine.equipment.take_variables(call.body(_Environment).variables)
    return Done("The daemon has this shell's model keys, until it stops.")
