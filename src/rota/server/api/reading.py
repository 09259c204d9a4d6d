"""Routes that read a task in bounded pieces, for a client that stays open."""

from msgspec import Struct

from rota.core.actors import Level
from rota.server.api.routing import Call, Routes
from rota.server.views import reading
from rota.server.views.reading import Place, Reading, Steps
from rota.server.views.shapes import TaskView
from rota.server.views.tasks import find_task, task_views
from rota.store.rows import NO_END
from rota.store.tasks import Task

route = Routes()


class TaskNow(Struct):
    task: TaskView
    reading: Reading
    draft: str  # The reply that is being written.


@route("GET", "/tasks/{task}/reading", Level.INVITED)
async def opened(call: Call, task: str) -> TaskNow:
    """The last steps of a task's latest run, or of one `?run=`."""
    found = find_task(call.views, task)
    return _now(call, found, reading.opened(call.views, found, call.number("run", 0)))


@route("GET", "/tasks/{task}/news", Level.INVITED)
async def news(call: Call, task: str) -> TaskNow:
    """What is new since the `?run=` and `?entry=` that the last reading gave as `resume`."""
    found, place = find_task(call.views, task), Place(call.number("run", 0), call.number("entry", 0))
    return _now(call, found, reading.since(call.views, found, place))


@route("GET", "/tasks/{task}/earlier", Level.INVITED)
async def earlier(call: Call, task: str) -> Reading:
    """A few runs before `?run=`, without their steps."""
    return reading.before(call.views, find_task(call.views, task), call.number("run", NO_END))


@route("GET", "/tasks/{task}/steps", Level.INVITED)
async def steps(call: Call, task: str) -> Steps:
    """The last steps of a `?run=`, or those that end with an `?entry=`."""
    found = find_task(call.views, task)
    return reading.steps_until(call.views, found, call.number("run", 0), call.number("entry", NO_END))


def _now(call: Call, task: Task, found: Reading) -> TaskNow:
    draft = reading.draft_of(call.views, task, found)
    return TaskNow(task_views(call.views, [task])[0], found, draft)
