"""One HTTP/1.1 exchange on the daemon's socket.

Importing `http.client` would take a third of the time that a whole command has, and the only peer is our own.
"""

import socket
from collections.abc import Iterator
from io import BufferedReader

from rota.core.errors import RotaError
from rota.core.sockets import at_path

_PIECE = 256 * 1024


class NoDaemon(RotaError):
    """Nothing listens on the socket."""


class Unanswered(RotaError):
    """A daemon is there, but it fell silent or hung up."""


def exchange(
    socket_path: str,
    method: str,
    target: str,
    body: bytes,
    patience: float | None,
    connection: socket.socket | None = None,
    headers: str = "",
) -> tuple[int, Iterator[bytes]]:
    """Return the status, and the body piece by piece as it arrives. Patience is seconds of silence.

    Whoever supplies the unconnected `connection` can end the exchange from another thread.
    """
    head = (
        f"{method} {target} HTTP/1.1\r\nHost: rota\r\nConnection: close\r\n{headers}"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    pieces = _converse(
        connection or socket.socket(socket.AF_UNIX), socket_path, head.encode() + body, patience
    )
    return int(next(pieces)), pieces


def _converse(
    connection: socket.socket, socket_path: str, request: bytes, patience: float | None
) -> Iterator[bytes]:
    with connection:
        connection.settimeout(patience)
        connect_to(connection, socket_path)
        try:
            _send(connection, request)
            with connection.makefile("rb") as answer:
                yield from _read(answer)
        except TimeoutError:
            raise Unanswered(
                f"The daemon did not answer within {patience:g} seconds. `rota doctor` says more."
            ) from None
        except (OSError, EOFError):
            raise Unanswered(
                "The daemon hung up before it had finished. `rota status` says whether it is still running."
            ) from None


def connect_to(connection: socket.socket, socket_path: str) -> None:
    try:
        at_path(connection.connect, socket_path)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NoDaemon("Rota is not running, so nothing is being started. Start it with `rota up`.") from None
    except OSError as error:
        raise Unanswered(f"Cannot connect to {socket_path}: {error}. `rota doctor` says more.") from None


def _send(connection: socket.socket, request: bytes) -> None:
    try:
        connection.sendall(request)
    except ConnectionError:
        return  # A request that is too large is refused before it is all sent, and the answer says so.


def _read(answer: BufferedReader) -> Iterator[bytes]:
    """The status code, then the body."""
    status = _line(answer).split()[1]
    headers = {}
    while line := _line(answer):
        name, _, value = line.lower().partition(b":")
        headers[name] = value.strip()
    yield status
    if headers.get(b"transfer-encoding") == b"chunked":
        while size := int(_line(answer), 16):
            yield from _exactly(size, answer)
            _line(answer)
    else:
        yield from _exactly(int(headers.get(b"content-length", 0)), answer)


def _line(answer: BufferedReader) -> bytes:
    line = answer.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line.rstrip()


def _exactly(size: int, answer: BufferedReader) -> Iterator[bytes]:
    while size:
        if not (piece := answer.read1(min(size, _PIECE))):
            raise EOFError
        size -= len(piece)
        yield piece
