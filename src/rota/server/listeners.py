"""The TCP address of the console and of webhooks."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from rota.config.tables import USUAL_ADDRESS
from rota.core.background import Background, first_to_end
from rota.core.hosts import is_loopback
from rota.core.values import split_address
from rota.server.api import webhooks
from rota.server.api.state import ServerState
from rota.server.port import answering
from rota.store import watches
from rota.store.deliveries import Notice

log = logging.getLogger(__name__)

TRY_AGAIN_AFTER = 30
LONGEST_START = 5

_SLOW = "The console is slow to open. If that lasts, check listen, tls_cert and tls_key in [settings]."
_ON_THIS_COMPUTER = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Place(NamedTuple):
    address: str
    or_any_port: bool

    def satisfies(self, wanted: "_Place") -> bool:
        return self.address == wanted.address and (wanted.or_any_port or not self.or_any_port)


@asynccontextmanager
async def listening(state: ServerState) -> AsyncIterator[None]:
    listener = _Listener(state)
    state.engine.catalog.reloaded.listen(listener.follow_soon)
    await listener.begin()
    try:
        yield
    finally:
        await listener.close()


class _Listener:
    def __init__(self, state: ServerState) -> None:
        self._state, self._engine = state, state.engine
        self._place: _Place | None = None  # Where it is listening.
        self._server = AsyncExitStack()
        self._changing = asyncio.Lock()
        self._background, self._retry = Background(), Background()
        self._closed = False

    async def begin(self) -> None:
        """A name that is slow to resolve, or a disk that is stuck, must not keep the private socket shut."""
        self._background.start(self.follow())
        await first_to_end(self._background.finish(), self._engine.clock.sleep(LONGEST_START))
        if self._place is None and self._state.console_trouble is None:
            self._state.console_trouble = _SLOW

    def follow_soon(self) -> None:
        if not self._closed:
            self._publish(self._state.local_console)
            self._background.start(self.follow())

    async def follow(self) -> None:
        async with self._changing:
            await self._retry.cancel()
            config = self._engine.catalog.config
            hooked = any(webhooks.webhook_of(each.workflow) for each in config.workflows.values())
            # A second daemon on this computer takes any port, unless somebody relies on this one.
            relied_on = hooked or config.settings.listen or config.settings.public_url
            wanted = _Place(config.settings.listen or USUAL_ADDRESS, not relied_on)
            await self._state.certificate.current(config.settings)
            if self._place and self._place.satisfies(wanted):
                self._state.console_trouble = None
            else:
                await self._move(wanted)
            if hooked:
                await self._engine.store.soon(partial(self._record, self._state.console_trouble))

    async def close(self) -> None:
        self._closed = True
        await self._background.cancel()
        await self._retry.cancel()
        await self._server.aclose()

    async def _move(self, place: _Place) -> None:
        engine, (host, port) = self._engine, split_address(place.address)
        # A console that had to take any port stays there until the usual one is free.
        if not (self._place and self._place.address == place.address):
            await self._server.aclose()
            self._place = None
            self._publish(None)
        try:
            bound = await asyncio.to_thread(_bind_all, host, port, or_any_port=place.or_any_port)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            trouble = f"Cannot listen on {place.address}: {cause}. Free it, or change listen in [settings]."
            if trouble != self._state.console_trouble:
                log.warning("%s", trouble)
            self._state.console_trouble = trouble
            self._retry.start(self._try_again())
            return
        await self._server.aclose()
        for each in bound:
            self._server.enter_context(each)
        await self._server.enter_async_context(answering(self._state, bound))
        taken = bound[0].getsockname()[1]
        self._place = place._replace(or_any_port=port not in (0, taken))
        name, local_port = bound[-1].getsockname()[:2]
        self._state.console_trouble = None
        self._publish(_url(_ON_THIS_COMPUTER.get(name, name), local_port))
        log.info(
            "Serving the console at %s, and webhooks at %s/hooks/NAME.", engine.console, _url(host, taken)
        )

    def _publish(self, local: str | None) -> None:
        engine = self._engine
        self._state.local_console = local
        engine.console = local and (engine.catalog.config.settings.public_url or local)

    async def _try_again(self) -> None:
        await self._engine.clock.sleep(TRY_AGAIN_AFTER)
        self.follow_soon()

    def _record(self, trouble: str | None, db: Connection) -> None:
        """As for any source that fails: it is told once, shown with the workflow, and told when it ends."""
        engine = self._engine
        for definition in engine.catalog.by_id.values():
            if table := webhooks.webhook_of(definition.workflow):
                watch = watches.ensure(db, definition.id, engine.sources.name_of(definition, table))
                if watch.error == trouble:
                    continue
                if trouble:
                    watches.note_failure(db, watch, trouble, 0)
                else:
                    watches.note_check(db, watch.id, {}, engine.clock.now(), 0)
                engine.watcher.intake.notify(db, definition, Notice.BLIND if trouble else Notice.SEES)


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _bind_all(host: str, port: int, *, or_any_port: bool) -> list[socket.socket]:
    """The last is on loopback, so that this computer's own browser always has a way in."""
    first = _bind(host, port, or_any_port=or_any_port)
    address, taken = first.getsockname()[:2]
    if is_loopback(_ON_THIS_COMPUTER.get(address, address)):
        return [first]
    return [first, _bind("127.0.0.1", taken, or_any_port=True)]


def _bind(host: str, port: int, *, or_any_port: bool) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        if or_any_port:
            return _bind(host, 0, or_any_port=False)
        raise
