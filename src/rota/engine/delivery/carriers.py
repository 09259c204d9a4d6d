"""Who carries each kind of delivery."""

from rota.core.clock import Clock
from rota.engine.catalog import Catalog
from rota.engine.delivery.channels import PINGS, messages
from rota.engine.delivery.notices import Notifier
from rota.engine.delivery.outbox import letters
from rota.engine.delivery.worker import Sender
from rota.engine.sources.opening import Sources
from rota.store.database import Store
from rota.store.deliveries import DeliveryKind


def carriers(
    store: Store, clock: Clock, catalog: Catalog, sources: Sources, notifier: Notifier
) -> dict[DeliveryKind, Sender]:
    return {
        DeliveryKind.PING: PINGS,
        DeliveryKind.NOTICE: notifier.notices,
        DeliveryKind.ALERT: notifier.alerts,
        DeliveryKind.MESSAGE: messages(store, clock, catalog),
        DeliveryKind.OUTBOX: letters(store, clock, catalog, sources),
    }
