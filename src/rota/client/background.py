"""The daemon's API for a program with an event loop. No request blocks it, and any can be cancelled."""

import asyncio
import json
import socket
from collections.abc import AsyncGenerator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from rota.client.api import PATIENCE, error_for, model_keys, target
from rota.client.http import exchange
from rota.core import places

_MOST_AT_ONCE = 32
_HEADERS = "Rota-Interactive: 1\r\n"  # The daemon then takes no approval without a version.


class BackgroundClient:
    """Routes are given as for `Client`."""

    def __init__(self, socket_path: str | None = None) -> None:
        self._socket_path = socket_path or places.socket_path()
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE)

    async def get(self, *route: str | int, **query: str | int | None) -> Any:
        return await _whole(self._request("GET", target(route, query), b"", PATIENCE))

    async def post(self, *route: str | int, **body: object) -> Any:
        """Waits as long as the daemon takes, since posting a review may take minutes."""
        return await _whole(self._request("POST", target(route, {}), json.dumps(body).encode(), None))

    async def patch(self, *route: str | int, **body: object) -> Any:
        return await _whole(self._request("PATCH", target(route, {}), json.dumps(body).encode(), PATIENCE))

    async def share_environment(self) -> None:
        if variables := model_keys():
            await self.post("environment", variables=variables)

    def stream(
        self, route: tuple[str | int, ...], query: Mapping[str, int], *, patience: float | None = None
    ) -> AsyncGenerator[bytes]:
        return self._request("GET", target(route, query), b"", patience)

    async def _request(
        self, method: str, path: str, body: bytes, patience: float | None
    ) -> AsyncGenerator[bytes]:
        loop, connection = asyncio.get_running_loop(), socket.socket(socket.AF_UNIX)
        try:
            status, pieces = await loop.run_in_executor(
                self._threads, exchange, self._socket_path, method, path, body, patience, connection, _HEADERS
            )
            if status >= 300:
                raise error_for(status, await loop.run_in_executor(self._threads, b"".join, pieces))
            while piece := await loop.run_in_executor(self._threads, next, pieces, b""):
                yield piece
        finally:
            with suppress(OSError):  # Closed already, unless a thread still waits on it.
                connection.shutdown(socket.SHUT_RDWR)


async def _whole(pieces: AsyncGenerator[bytes]) -> Any:
    return json.loads(b"".join([piece async for piece in pieces]))
