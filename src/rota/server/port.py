"""Taking connections on a TCP port, which speaks both TLS and plain HTTP."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module

from rota.core.background import Background
from rota.server.api.state import ServerState
from rota.server.auth.connections import Line
from rota.server.middleware import Gate
from rota.server.serving import Speak, running

log = logging.getLogger(__name__)

TLS_HANDSHAKE = b"\x16"


@asynccontextmanager
async def answering(state: ServerState, ports: list[socket.socket]) -> AsyncIterator[None]:
    """We accept, and not uvicorn, so that a connection is counted from before its first byte."""
    background, gate = Background(), Gate(state)

    async def serve(port: socket.socket) -> None:
        port.setblocking(False)
        await _readable(port)  # A daemon that nobody calls over TCP never loads a second HTTP parser.
        await asyncio.to_thread(import_module, "h11")
        # Unlike httptools, h11 bounds a request's headers.
        # A worker that is cut off must have ended its run by the time that we give up on it.
        async with running(gate, [], http="h11", ws_ping_timeout=40) as speak:
            await accept(port, speak)

    async def accept(port: socket.socket, speak: Speak) -> None:
        while True:
            await _readable(port)
            try:
                connection, _ = port.accept()
            except (BlockingIOError, ConnectionError):
                continue
            except OSError as error:
                log.warning("Cannot take a connection: %s.", error.strerror)
                await state.engine.clock.sleep(1)
                continue
            if line := state.doorkeeper.lines.open(connection):
                background.start(_answer(state, line, speak))
            else:
                connection.close()

    for port in ports:
        background.start(serve(port))
    try:
        yield
    finally:
        await background.cancel()


async def _answer(state: ServerState, line: Line, speak: Speak) -> None:
    connection, transport = line.connection, None
    try:
        with suppress(OSError):  # Whoever hangs up, or fails the handshake, is owed nothing.
            connection.setblocking(False)
            # asyncio leaves Nagle on for our sockets, which holds each answer's body back by 40 ms.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await _readable(connection)
            is_tls = connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE
            tls = await state.certificate.current(state.engine.catalog.config.settings) if is_tls else None
            if tls or not is_tls:
                transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: speak({"line": line}), connection, ssl=tls
                )
    finally:
        if transport is None:
            connection.close()


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
