"""Serving the API on the private socket."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.types import ASGIApp
from uvicorn.config import Config
from uvicorn.server import Server

from rota.core.actors import TERMINAL
from rota.core.clock import Clock
from rota.core.sockets import at_path
from rota.server.api.app import application
from rota.server.api.routing import LARGEST_REQUEST
from rota.server.api.state import ServerState

LAST_READ = 1  # Seconds that a client has to take the rest of its answer, once the server stops.

Speak = Callable[[dict[str, Any]], asyncio.Protocol]
"""Makes the HTTP side of a connection. Its requests find the argument as their scope's state."""


def _websocket_protocol(**options: Any) -> asyncio.Protocol:
    """Stands in for the class, so that a daemon to which nobody attaches never loads it."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**options)


@asynccontextmanager
async def serving(state: ServerState) -> AsyncIterator[None]:
    path = state.engine.paths.socket
    path.unlink(missing_ok=True)  # We hold the lock, so whatever is there is stale.
    with socket.socket(socket.AF_UNIX) as listener:
        at_path(listener.bind, str(path))
        os.chmod(path, 0o600)
        async with running(
            application(state, lambda request: TERMINAL),
            [listener],
            http="httptools",
            ws_ping_interval=None,  # A Unix socket's peer cannot vanish unnoticed, and a slow one may stay.
        ):
            try:
                yield
            finally:
                path.unlink(missing_ok=True)


@asynccontextmanager
async def running(app: ASGIApp, listeners: list[socket.socket], **options: Any) -> AsyncIterator[Speak]:
    """Runs uvicorn without its main loop, which would wake an idle daemon ten times a second."""
    config = Config(
        app,
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
        ws=_websocket_protocol,  # type: ignore[arg-type]
        ws_max_size=LARGEST_REQUEST,
        **options,
    )
    config.load()
    server = Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup(listeners)
    protocol: Callable[..., asyncio.Protocol] = config.http_protocol_class
    try:
        yield lambda state: protocol(config=config, server_state=server.server_state, app_state=state)
    finally:
        impatience = Clock().call_later(LAST_READ, partial(_abort_connections, server))
        await server.shutdown()
        impatience.cancel()
        _abort_connections(server)


def _abort_connections(server: Server) -> None:
    """Closing would wait for a client that has stopped reading."""
    for connection in list(server.server_state.connections):
        connection.transport.abort()
