"""Routes about the changes in a task's worktree."""

from collections.abc import AsyncIterator

from rota.config.tables import named_files
from rota.core.actors import Level
from rota.core.versions import Current
from rota.engine.tasks import refuse_if_on_worker
from rota.server.api.routing import Call, Routes
from rota.server.views.shapes import Done
from rota.server.views.tasks import find_task
from rota.server.views.worktrees import Diff, diff_view, say_landed

route = Routes()


async def _current(call: Call, task: str) -> Current:
    return await call.engine.worktrees.current(find_task(call.views, task).id, call.version)


@route("GET", "/tasks/{task}/diff", Level.INVITED)
async def read_diff(call: Call, task: str) -> Diff:
    """The changes in a task's worktree, and their `version`."""
    engine, found = call.engine, find_task(call.views, task)
    refuse_if_on_worker(found)
    changes, patch, cut = await engine.worktrees.diff(
        found.id, engine.briefer.redactor(found), named_files(engine.catalog.config)
    )
    return diff_view(changes, patch, cut=cut)


@route("GET", "/tasks/{task}/patch", Level.OWNER)
async def read_patch(call: Call, task: str) -> AsyncIterator[bytes]:
    """The changes in a task's worktree as a whole, unredacted patch for `git apply`."""
    found = find_task(call.views, task)
    refuse_if_on_worker(found)
    patch = await call.engine.worktrees.exact_patch(found.id)

    async def whole() -> AsyncIterator[bytes]:
        yield patch

    return whole()


@route("POST", "/tasks/{task}/land", Level.OWNER, approves=_current)
async def land(call: Call, task: str) -> Done:
    """Merge a worktree's changes into its base, or say what conflicts."""
    engine, found = call.engine, find_task(call.views, task)
    landing = await engine.worktrees.land(found.id, named_files(engine.catalog.config), seen=call.version)
    return Done(say_landed(landing))


@route("POST", "/tasks/{task}/discard", Level.OWNER, approves=_current)
async def discard(call: Call, task: str) -> Done:
    """Throw away a task's worktree and its changes."""
    found = find_task(call.views, task)
    await call.engine.worktrees.discard(found.id, seen=call.version)
    return Done(f"Discarded the worktree of task {found.id}. Its next run starts afresh from the base.")
