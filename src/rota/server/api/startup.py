"""Routes about starting at login."""

import asyncio

from msgspec import Struct

from rota.core.actors import Level
from rota.server.api.routing import Call, Routes
from rota.server.views.startup import StartupView, startup_view
from rota.system.autostart.login_item import LoginItem

route = Routes()


class _Switch(Struct, forbid_unknown_fields=True):
    on: bool


@route("GET", "/startup", Level.OWNER)
async def read_startup(call: Call) -> StartupView:
    """Whether the daemon starts at login, and what would be amiss when it did."""
    catalog = call.engine.catalog
    return startup_view(call.engine.paths, catalog.config, catalog.equipment.environment)


@route("POST", "/startup", Level.OWNER)
async def switch_startup(call: Call) -> StartupView:
    """Write the login item, or with `on` false remove it. No daemon is started or stopped."""
    item, on = LoginItem(call.engine.paths), call.body(_Switch).on
    await asyncio.to_thread(item.turn_on if on else item.turn_off)
    await asyncio.to_thread(item.stand_by)
    return await read_startup(call)
