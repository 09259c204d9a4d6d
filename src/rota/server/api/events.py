"""Routes that look at a workflow's sources."""

from rota.core.actors import Level
from rota.core.errors import Refused
from rota.engine.sources.listing import try_sources
from rota.server.api.routing import Call, Routes
from rota.server.views.events import say_poll, trial_views
from rota.server.views.shapes import Done, TrialView
from rota.store import workflows

route = Routes()


@route("GET", "/workflows/{name}/test", Level.OWNER)
async def test(call: Call, name: str) -> list[TrialView]:
    """List what its sources hold now, and whether each item passes the filters. Starts nothing."""
    engine = call.engine
    await engine.refresh()
    return trial_views(call.views.catalog, await try_sources(engine.sources, engine.catalog.find(name)))


@route("POST", "/workflows/{name}/poll", Level.INVITED)
async def poll(call: Call, name: str) -> Done:
    """Check its sources now, and answer when that is recorded."""
    await call.engine.refresh()
    definition = call.engine.catalog.find(name)
    if not (definition.workflow.watch or definition.workflow.gather):
        raise Refused(f"{name} watches no source. `rota trigger {name}` runs it now.")
    if workflows.get(call.engine.store.db, definition.id).paused_by:
        raise Refused(f"{name} is paused, so its sources are not checked. `rota resume {name}` goes on.")
    return Done(say_poll(call.views.db, definition, await call.engine.watcher.poll(definition)))
