"""Routes about where notices go."""

from msgspec import Struct

from rota.core.actors import Level
from rota.engine.delivery.channels import tell
from rota.server.api.routing import Call, Routes
from rota.server.views.notices import Destination, destinations
from rota.server.views.shapes import Done

route = Routes()


class _Switch(Struct, forbid_unknown_fields=True):
    on: bool


@route("GET", "/notices", Level.OWNER)
async def read_destinations(call: Call) -> list[Destination]:
    """The desktop and each channel: whether `notify_to` names it, and what keeps notices from it."""
    return destinations(call.views)


@route("PUT", "/notices/{name}", Level.OWNER)
async def switch(call: Call, name: str) -> Done:
    """Add a channel or `desktop` to `notify_to`, or with `on` false take it out. The others stay."""
    on = call.body(_Switch).on
    await call.server.configurer(call.actor).switch_notices(name, on=on)
    return Done(f"Notices to {name} are {'on' if on else 'off'}.")


@route("POST", "/channels/{name}/test", Level.OWNER)
async def try_channel(call: Call, name: str) -> Done:
    """Send a test message to a channel, or to `desktop`."""
    await tell(call.engine.clock, call.engine.catalog, name, "Rota", f"This is a test of the channel {name}.")
    return Done(f"The channel {name} took a test message.")
