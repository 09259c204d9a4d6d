"""Who carries each kind of delivery."""

from rota.core.clock import Clock
from rota.engine.catalog import Catalog
from rota.engine.delivery.channels import PINGS, messages
from rota.engine.delivery.notices import Herald
from rota.engine.delivery.outbox import letters
from rota.engine.delivery.worker import Carrier
from rota.engine.sources.opening import Sources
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
