"""One HTTP/1.1 exchange on the daemon's socket.

Importing `http.client` would take a third of the time that a whole command has, and the only peer is our own.
Only `exchange` blocks: the async client uses the rest too.
"""

import socket
from collections.abc import Iterator

from rota.core.errors import RotaError
from rota.core.sockets import at_path

READ_SIZE = 256 * 1024


class NoDaemon(RotaError):
    """Nothing listens on the socket."""


class Unanswered(RotaError):
    """A daemon is there, but it fell silent or hung up."""


class ResponseParser:
    """Takes a response's bytes, cut anywhere, and does no I/O."""

    def __init__(self) -> None:
        self.status = 0  # Until the whole head has come.
        self.is_complete = False
        self._unread = bytearray()
        self._is_chunked = False
        self._left = 0  # Of the body, or of its current chunk.

    def feed(self, received: bytes) -> bytes:
        """Return the part of the body that these bytes hold. No bytes means that the daemon hung up."""
        if not received:
            raise ConnectionResetError
        self._unread += received
        if not self.status and (head := self._take_until(b"\r\n\r\n")):
            first, *lines = head.lower().split(b"\r\n")
            headers = {name: value.strip() for name, _, value in (line.partition(b":") for line in lines)}
            self.status, self._left = int(first.split()[1]), int(headers.get(b"content-length", 0))
            self._is_chunked = headers.get(b"transfer-encoding") == b"chunked"
            self.is_complete = not (self._left or self._is_chunked)
        body = []
        while self.status and self._unread and not self.is_complete:
            if self._left:
                body.append(piece := self._unread[: self._left])
                del self._unread[: self._left]
                self._left -= len(piece)
                self.is_complete = not (self._left or self._is_chunked)
            elif (size := self._take_until(b"\r\n")) is None:
                break
            elif size:  # An empty line ends the chunk before.
                self._left = int(size, 16)
                self.is_complete = not self._left
        return b"".join(body)

    def _take_until(self, end: bytes) -> bytes | None:
        if (length := self._unread.find(end)) < 0:
            return None
        taken = bytes(self._unread[:length])
        del self._unread[: length + len(end)]
        return taken


def encode_request(method: str, target: str, body: bytes = b"", headers: str = "") -> bytes:
    return (
        f"{method} {target} HTTP/1.1\r\nHost: rota\r\nConnection: close\r\n{headers}"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body


def unanswered(error: OSError, timeout: float | None) -> Unanswered:
    if isinstance(error, TimeoutError):
        return Unanswered(f"The daemon did not answer within {timeout:g} seconds. `rota doctor` says more.")
    return Unanswered(
        "The daemon hung up before it had finished. `rota status` says whether it is still running."
    )


def connect_to(connection: socket.socket, socket_path: str) -> None:
    try:
        at_path(connection.connect, socket_path)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NoDaemon("Rota is not running, so nothing is being started. Start it with `rota up`.") from None
    except OSError as error:
        raise Unanswered(f"Cannot connect to {socket_path}: {error}. `rota doctor` says more.") from None


def exchange(socket_path: str, request: bytes, timeout: float | None) -> tuple[int, Iterator[bytes]]:
    """Return the status, and the body piece by piece as it arrives. The timeout is seconds of silence."""
    response = ResponseParser()

    def pieces() -> Iterator[bytes]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connect_to(connection, socket_path)
            try:
                _send(connection, request)
                body = b""
                while not response.status:
                    body = response.feed(connection.recv(READ_SIZE))
                yield b""  # The status is known.
                if body:
                    yield body
                while not response.is_complete:
                    if body := response.feed(connection.recv(READ_SIZE)):
                        yield body
            except OSError as error:
                raise unanswered(error, timeout) from None

    next(started := pieces())
    return response.status, started


def _send(connection: socket.socket, request: bytes) -> None:
    try:
        connection.sendall(request)
    except ConnectionError:
        return  # A request that is too large is refused before it is all sent, and the answer says so.
