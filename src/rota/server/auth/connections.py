"""The connections to the TCP port, and whom each is serving."""

import asyncio
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

MOST_CONNECTIONS = 200


class ClientConnection:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.requests: dict[asyncio.Task[object] | None, int] = {}  # The device behind each one.

    @contextmanager
    def serving(self, device: int) -> Iterator[None]:
        """For one request only, since a proxy sends everybody's down the same connections."""
        self.requests[request := asyncio.current_task()] = device
        try:
            yield
        finally:
            del self.requests[request]


class Connections:
    def __init__(self) -> None:
        self._open: list[ClientConnection] = []

    def open(self, connection: socket.socket) -> ClientConnection | None:
        """At the limit, the oldest that serves no signed-in device makes room. None if all do."""
        self._open = [client for client in self._open if client.connection.fileno() != -1]
        if len(self._open) >= MOST_CONNECTIONS:
            if not (oldest := next((client for client in self._open if not client.requests), None)):
                return None
            self._hang_up(oldest)
        self._open.append(ClientConnection(connection))
        return self._open[-1]

    def cut_off(self, devices: Collection[int]) -> None:
        """The request that asks for this still gets its answer."""
        asking = asyncio.current_task()
        for client in list(self._open):
            if any(device in devices and each is not asking for each, device in client.requests.items()):
                self._hang_up(client)

    def _hang_up(self, client: ClientConnection) -> None:
        """Whoever is reading it, be that TLS, HTTP or a WebSocket, sees it end and closes it."""
        self._open.remove(client)
        with suppress(OSError):
            client.connection.shutdown(socket.SHUT_RDWR)
