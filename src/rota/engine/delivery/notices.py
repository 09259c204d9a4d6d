"""Telling the person. A notice is logged, and becomes an alert for each place that `notify_to` names."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from sqlite3 import Connection

from rota.core.clock import Clock
from rota.core.durations import DAY
from rota.core.errors import RotaError
from rota.core.signal import Signal
from rota.engine.catalog import Catalog
from rota.engine.delivery.bulletins import Present
from rota.engine.delivery.channels import is_desktop, tell
from rota.engine.delivery.worker import Carrier, Undelivered
from rota.secrets.keychain import Locked
from rota.store import deliveries
from rota.store.database import Store
from rota.store.deliveries import Delivery, Kind, Notice, State

log = logging.getLogger(__name__)

GATHER = 2  # Seconds for which an alert waits for others that happened with it.
QUIET = 30  # Seconds between two messages to one place.
STALE_AFTER = 7 * DAY


class Herald:
    def __init__(
        self, store: Store, clock: Clock, catalog: Catalog, console: Callable[[], str | None]
    ) -> None:
        self._console = console
        self._store, self._clock, self._catalog = store, clock, catalog
        self._watchers = 0
        self._quiet_until: dict[str, float] = {}
        self._has_told_of_lock = False
        sooner = Signal()
        self._catalog.reloaded.listen(sooner.send)
        self._catalog.equipment.keychain.changed.listen(sooner.send)
        self._catalog.equipment.keychain.changed.listen(self._note_unlocking)
        self.notices = Carrier(self._spread, STALE_AFTER, keeps_records=True)
        self.alerts = Carrier(self._alert, STALE_AFTER, sooner, keeps_records=True)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The person has Rota before them on this computer, so its desktop need not tell them."""
        self._watchers += 1
        try:
            yield
        finally:
            self._watchers -= 1

    def _places(self) -> list[str]:
        config = self._catalog.config
        named = dict.fromkeys(config.settings.notify_to)
        return [place for place in named if not (self._watchers and is_desktop(config, place))]

    def _note_unlocking(self) -> None:
        self._has_told_of_lock &= self._catalog.equipment.keychain.locked

    async def _spread(self, first: Delivery) -> None:
        await self._store.soon(partial(self._copy_to_places, first.target))

    def _copy_to_places(self, target: str, db: Connection) -> None:
        waiting = deliveries.all_for(db, Kind.NOTICE, target)
        news = [each for each in waiting if not (each.body == Notice.LOCKED and self._has_told_of_lock)]
        for place in self._places():
            deliveries.alert(db, place, news)
        _finish(waiting, "sent", db)
        self._store.after_commit(partial(self._note_told, news))

    def _note_told(self, news: list[Delivery]) -> None:
        if any(each.body == Notice.LOCKED for each in news):
            self._has_told_of_lock = self._catalog.equipment.keychain.locked
        for line in Present(self._store.db, self._catalog).bulletin(news).words.splitlines():
            log.info("Notice: %s", line)

    async def _alert(self, first: Delivery) -> None:
        """Send one message for all that waits for this place."""
        place, clock = first.target, self._clock
        if not first.attempts:
            await clock.sleep(max(GATHER, self._quiet_until.get(place, 0) - clock.awake()))
        if not (news := await self._store.soon(partial(self._sift, place))):
            return
        words, path = Present(self._store.db, self._catalog).bulletin(news)
        console = self._console()
        try:
            await tell(clock, self._catalog, place, "Rota", words, console and console + path)
        except Locked as error:
            if not self._has_told_of_lock:  # The desktop needs no key, and can say why the phone is silent.
                await self._store.soon(lambda db: deliveries.notify(db, None, Notice.LOCKED, clock.now()))
            raise Undelivered(str(error)) from None
        except RotaError as error:
            raise Undelivered(str(error)) from None
        self._quiet_until[place] = clock.awake() + QUIET
        await self._store.soon(partial(_finish, news, "sent"))

    def _sift(self, place: str, db: Connection) -> list[Delivery]:
        waiting = deliveries.all_for(db, Kind.ALERT, place)
        news = Present(db, self._catalog).worth_telling(waiting) if place in self._places() else []
        kept = {each.id for each in news}
        _finish([each for each in waiting if each.id not in kept], "dropped", db)
        return news


def _finish(settled: list[Delivery], state: State, db: Connection) -> None:
    for each in settled:
        deliveries.finish(db, each, state)
