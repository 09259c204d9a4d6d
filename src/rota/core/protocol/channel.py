"""Carries messages over a stream, each as a length and its JSON."""

import asyncio
from typing import Generic, Protocol, TypeVar

from msgspec import json

from rota.core.protocol.messages import ToDaemon, ToRunner

Incoming = TypeVar("Incoming", covariant=True)
Outgoing = TypeVar("Outgoing", contravariant=True)

_LENGTH_BYTES = 4


class Channel(Protocol[Incoming, Outgoing]):
    def send(self, message: Outgoing) -> None: ...

    async def receive(self) -> Incoming | None:
        """None once the other side has gone."""

    def close(self) -> None: ...


class StreamChannel(Generic[Incoming, Outgoing]):
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, decoder: json.Decoder[Incoming]
    ) -> None:
        self._reader, self._writer, self._decoder = reader, writer, decoder

    def send(self, message: Outgoing) -> None:
        body = json.encode(message)
        if not self._writer.is_closing():
            self._writer.write(len(body).to_bytes(_LENGTH_BYTES) + body)

    async def receive(self) -> Incoming | None:
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return self._decoder.decode(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def close(self) -> None:
        self._writer.close()


def to_runner(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Channel[ToDaemon, ToRunner]:
    return StreamChannel(reader, writer, json.Decoder(ToDaemon))


def to_daemon(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Channel[ToRunner, ToDaemon]:
    return StreamChannel(reader, writer, json.Decoder(ToRunner))
