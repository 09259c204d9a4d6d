"""The places that notices can go to, and how each stands."""

from msgspec import Struct

from rota.config.tables import DESKTOP
from rota.engine.delivery.channels import is_desktop
from rota.server.views.context import ViewContext
from rota.store import deliveries
from rota.store.deliveries import Kind


class Destination(Struct):
    name: str
    on: bool
    words: str
    trouble: str | None  # Why notices are not arriving there.


def destinations(context: ViewContext) -> list[Destination]:
    names = dict.fromkeys([DESKTOP, *sorted(context.catalog.config.channels)])
    return [_destination(context, name) for name in names]


def _destination(context: ViewContext, name: str) -> Destination:
    config = context.catalog.config
    if name not in config.settings.notify_to:
        return Destination(name, False, "Off.", None)
    quiet = ", and silent while Rota is on this computer's screen" if is_desktop(config, name) else ""
    return Destination(name, True, f"On{quiet}.", _trouble(context, name))


def _trouble(context: ViewContext, name: str) -> str | None:
    catalog, first = context.catalog, deliveries.next_for(context.db, Kind.ALERT, name)
    if channel := catalog.config.channels.get(name):
        if catalog.equipment.keychain.locked:
            return f"Notices to {name} wait until you unlock the keychain, which holds its address."
        if not catalog.equipment.keychain.has(channel.key):
            return f"The channel {name} has no address yet. Add one with `rota key add {channel.key}`."
    return f"{first.error} Rota keeps trying." if first and first.error else None
