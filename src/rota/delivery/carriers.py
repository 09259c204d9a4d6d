"""Who carries each kind of delivery."""

from rota.core.clock import Clock
from rota.definitions.catalog import Catalog
from rota.definitions.sourcing import Sources
from rota.delivery.channels import messages
from rota.delivery.courier import Carrier
from rota.delivery.notices import Herald
from rota.delivery.pings import PINGS
from rota.delivery.posting import letters
from rota.store.database import Store
from rota.store.deliveries import Kind


def carriers(
    store: Store, clock: Clock, catalog: Catalog, sources: Sources, herald: Herald
) -> dict[Kind, Carrier]:
    return {
        Kind.PING: PINGS,
        Kind.NOTICE: herald.notices,
        Kind.ALERT: herald.alerts,
        Kind.MESSAGE: messages(store, clock, catalog),
        Kind.LETTER: letters(store, clock, catalog, sources),
    }
