"""The daemon's API. Answers are plain JSON values, in the shapes of `rota.server.views.shapes`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping

from rota.client.http import encode_request, exchange
from rota.core import places
from rota.core.errors import Forbidden, Invalid, NotFound, Refused, RotaError

TYPE_CHECKING = False  # Importing `typing` costs every command several milliseconds.
if TYPE_CHECKING:
    from typing import Any

TIMEOUT = 60

_ERRORS = {400: Invalid, 403: Forbidden, 404: NotFound, 409: Refused, 413: Invalid}


class Client:
    """A route is given as its parts, so that a name is always one part: `get("workflows", name, "why")`.

    Keywords become the query of `get`, `stream` and `delete`, and the JSON body of the rest.
    """

    def __init__(self, socket_path: str | None = None, *, timeout: float | None = TIMEOUT) -> None:
        self._socket_path = socket_path or places.socket_path()
        self._timeout = timeout

    def get(self, *route: str | int, **query: str | int | None) -> Any:
        return json.loads(b"".join(self.stream(*route, **query)))

    def stream(self, *route: str | int, **query: str | int | None) -> Iterator[bytes]:
        return self._request("GET", target(route, query))

    def post(self, *route: str | int, **body: object) -> Any:
        return self._change("POST", route, body)

    def put(self, *route: str | int, **body: object) -> Any:
        return self._change("PUT", route, body)

    def patch(self, *route: str | int, **body: object) -> Any:
        return self._change("PATCH", route, body)

    def delete(self, *route: str | int, **query: str | int | None) -> Any:
        return json.loads(b"".join(self._request("DELETE", target(route, query))))

    def share_environment(self) -> None:
        """Hand over this shell's model keys, which the daemon keeps in memory only."""
        if variables := model_keys():
            self.post("environment", variables=variables)

    def _change(self, method: str, route: tuple[str | int, ...], body: dict[str, object]) -> Any:
        return json.loads(b"".join(self._request(method, _path(route), json.dumps(body).encode())))

    def _request(self, method: str, path: str, body: bytes = b"") -> Iterator[bytes]:
        status, pieces = exchange(self._socket_path, encode_request(method, path, body), self._timeout)
        if status >= 300:
            raise error_for(status, b"".join(pieces))
        return pieces


def model_keys() -> dict[str, str]:
    from rota.core.providers import VARIABLES

    return {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}


def target(route: tuple[str | int, ...], query: Mapping[str, str | int | None]) -> str:
    return _path(route) + _query(query)


def _path(route: tuple[str | int, ...]) -> str:
    for part in map(str, route):
        # The server decodes a path before it splits it, so quoting would not keep these to one part.
        if not part or "/" in part:
            raise NotFound(
                f"Nothing is called {part[:80]!r}. `rota jobs` and `rota tasks` list what there is."
            )
    return "/api/" + "/".join(map(_quote, route))


def _query(query: Mapping[str, str | int | None]) -> str:
    fields = "&".join(f"{name}={_quote(value)}" for name, value in query.items() if value is not None)
    return fields and f"?{fields}"


def _quote(value: str | int) -> str:
    return "".join(
        chr(byte) if byte < 128 and chr(byte).isalnum() else f"%{byte:02X}"
        for byte in os.fsencode(str(value))
    )


def error_for(status: int, body: bytes) -> RotaError:
    try:
        return _ERRORS.get(status, RotaError)(json.loads(body)["error"])
    except (ValueError, KeyError):
        from rota.core.paths import Paths

        log = Paths.from_environment().daemon_log
        return RotaError(f"The daemon could not answer (HTTP {status}). Its log may say why: {log}")
