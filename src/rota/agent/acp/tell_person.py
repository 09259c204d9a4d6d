"""`tell_person` as an MCP server. It lives in the runner, so it is ready before the agent's first request."""

import asyncio
import os
import socket
import sys
from contextlib import suppress
from typing import Any

from acp.connection import Connection
from acp.exceptions import RequestError

from rota import __version__
from rota.agent.acp.events import Event, Json, TellRequest
from rota.agent.prompts import MAX_MESSAGE_LENGTH, TELL_PERSON
from rota.core.protocol.spec import McpSpec
from rota.core.sockets import at_path

SERVER, TOOL = "rota", "tell_person"

_DEFINITION = {
    "name": TOOL,
    "description": TELL_PERSON,
    "inputSchema": {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
}


class TellPersonServer:
    def __init__(self, folder: str, events: asyncio.Queue[Event]) -> None:
        self._path, self._events = os.path.join(folder, "telling.sock"), events
        self._server: asyncio.Server | None = None

    async def start(self) -> McpSpec:
        self.close()
        listener = socket.socket(socket.AF_UNIX)
        at_path(listener.bind, self._path)
        self._server = await asyncio.start_unix_server(self._serve, sock=listener)
        return McpSpec(SERVER, (sys.executable, "-P", "-m", "rota.agent.acp.relay", self._path))

    def close(self) -> None:
        if self._server:
            self._server.close()
        with suppress(FileNotFoundError):
            os.unlink(self._path)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Both protocols are JSON-RPC lines.
        async with Connection(self._handle, writer, reader) as connection:
            await connection.main_loop()

    async def _handle(self, method: str, body: Any, is_notification: bool) -> Json:
        if method == "initialize":
            return {
                "protocolVersion": body["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
        if method == "tools/list":
            return {"tools": [_DEFINITION]}
        if method == "tools/call" and body.get("name") == TOOL:
            return await self._tell((body.get("arguments") or {}).get("message"))
        if method == "ping" or is_notification:
            return {}
        raise RequestError.method_not_found(method)

    async def _tell(self, message: object) -> Json:
        if not (isinstance(message, str) and 0 < len(message.strip()) <= MAX_MESSAGE_LENGTH):
            words = f"The message must be text of 1 to {MAX_MESSAGE_LENGTH:,} characters."
            return {"content": [{"type": "text", "text": words}], "isError": True}
        recorded: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._events.put_nowait(TellRequest(message.strip(), recorded))
        await recorded
        return {"content": [{"type": "text", "text": "Recorded for the person."}]}
