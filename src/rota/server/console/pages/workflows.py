"""Workflows and their history."""

from starlette.responses import Response

from rota.core.actors import Level
from rota.server.api.routing import Call
from rota.server.console.rendering import Pages, render
from rota.server.views import history
from rota.server.views.descriptions import describe
from rota.server.views.explanations import explain
from rota.server.views.queues import queue_names, queue_views
from rota.server.views.roster import Roster, lately, roster
from rota.server.views.task_facts import tasks_page
from rota.server.views.timeline import timeline
from rota.store.rows import NO_END

page = Pages()

ROWS = 50
TRACKS = 15
RUNS = 15
TASKS = 5


@page("GET", "/workflows", Level.INVITED)
async def every_workflow(call: Call) -> Response:
    found = _roster(call, ROWS)
    rows = [(view, lately(call.views, view.name)) for view in found.shown]
    return render(call, "workflows.html", roster=found, rows=rows, has_queues=bool(queue_names(call.views)))


@page("GET", "/timeline", Level.INVITED)
async def two_days(call: Call) -> Response:
    found = _roster(call, TRACKS)
    drawn = timeline(call.views, found.shown)
    return render(
        call, "timeline.html", roster=found, timeline=drawn, has_queues=bool(queue_names(call.views))
    )


@page("GET", "/workers", Level.INVITED)
async def workers(call: Call) -> Response:
    return render(call, "workers.html", queues=await queue_views(call.views), has_queues=True)


@page("GET", "/workflows/{name}", Level.INVITED)
async def one_workflow(call: Call, name: str) -> Response:
    engine, before = call.engine, call.number("before", NO_END)
    definition, has_history = engine.catalog.by_name.get(name), history.has_history(call.views.db, name)
    is_removed = has_history and definition is None and name not in engine.catalog.invalid()
    return render(
        call,
        "workflow.html",
        name=name,
        description=None if is_removed else describe(call.views, name),
        why=explain(call.views, name) if definition else None,
        has_run_left=is_removed and history.is_going(call.views, name),
        lately=lately(call.views, name),
        history=history.run_history(call.views, name, limit=RUNS, before=before) if has_history else None,
        plots=history.plots(call.views, name) if has_history else [],
        tasks=tasks_page(call.views, name, archived=False, before=None)[0][:TASKS] if has_history else [],
    )


def _roster(call: Call, size: int) -> Roster:
    search, state = call.text("search") or "", call.text("state")
    return roster(call.views, search, state, page=call.number("page", 1), size=size)
