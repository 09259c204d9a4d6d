"""Routes that copy the records out, and that free disk."""

from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import Struct

from rota.core.actors import Level
from rota.server.api.routing import Call, Routes
from rota.server.views.disk import Pruned, pruned
from rota.server.views.shapes import Done
from rota.server.views.tasks import find_task
from rota.store import archives
from rota.system.disk import Removal

route = Routes()


class _Backup(Struct):
    path: str


class _Prune(Struct, forbid_unknown_fields=True):
    dry_run: bool = False


@route("GET", "/export", Level.OWNER)
async def export(call: Call) -> AsyncIterator[bytes]:
    """Every record as JSON lines, or with `?task=ID` those of one task."""
    engine, task = call.engine, call.text("task")
    return archives.export(
        engine.paths.database, engine.clock, find_task(call.views, task).id if task else None
    )


@route("POST", "/backup", Level.OWNER)
async def back_up(call: Call) -> Done:
    """Copy the database to the body's `path`, on the daemon's computer."""
    path = call.body(_Backup).path
    size = await archives.back_up(call.engine.paths.database, Path(path))
    return Done(
        f"Backed up the database to {path} ({size / 1e6:,.1f} MB). "
        "Config files, keys, commands' logs and tasks' folders are not in it."
    )


@route("POST", "/prune", Level.OWNER)
async def prune(call: Call) -> Pruned:
    """Free disk now, and say what takes the room. With `dry_run`, nothing is removed."""
    removal = Removal(dry_run=call.body(_Prune).dry_run)
    return await pruned(call.views, removal, await call.engine.pruner.prune(removal, now=True))
