"""The two ways to a server: a child's pipes, and streamable HTTP."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from rota.core import programs
from rota.core.errors import NotFound
from rota.core.protocol.spec import McpSpec
from rota.core.tail import Tail
from rota.core.web import web_client
from rota.system.process.tether import tethered

_SILENCE = 600  # Seconds. Longer than any call may take.


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    """The library follows a redirect only within the URL's origin."""
    async with await web_client(timeout=_SILENCE) as http:
        http.headers.update(headers)
        async with streamable_http_client(url, http_client=http) as streams:
            yield streams


@asynccontextmanager
async def over_pipes(spec: McpSpec, complaints: Tail) -> AsyncIterator[Any]:
    """The library adds only HOME, PATH and the like to the server's variables."""
    home = Path.home()  # In the task's folder, `npx` or `python -m` would run what the agent had written.
    program = os.path.expanduser(spec.command[0])
    variables = programs.environment({"PATH": os.environ.get("PATH", os.defpath)} | spec.variables)
    if not (found := programs.find(str(home / program) if os.sep in program else program, variables["PATH"])):
        raise NotFound(f"there is no program {program!r}. Install it, or give its full path")
    async with AsyncExitStack() as stack:
        with TemporaryDirectory(prefix="rota-") as folder:
            os.mkfifo(tether := os.path.join(folder, "tether"))
            stack.callback(os.close, os.open(tether, os.O_RDWR))
            errors = stack.enter_context(open(_pipe_into(complaints, stack), "w"))  # noqa: SIM115
            shell, *arguments = tethered([found, *spec.command[1:]], tether)
            server = StdioServerParameters(command=shell, args=arguments, env=variables, cwd=home)
            yield await stack.enter_async_context(stdio_client(server, errors))


def _pipe_into(kept: Tail, stack: AsyncExitStack) -> int:
    """The writing end of a pipe whose latest bytes are kept."""
    reading, writing = os.pipe()
    os.set_blocking(reading, False)

    def read() -> None:
        with suppress(BlockingIOError):
            kept.add(os.read(reading, 65_536))

    loop = asyncio.get_running_loop()
    loop.add_reader(reading, read)
    stack.callback(os.close, reading)
    stack.callback(read)
    stack.callback(loop.remove_reader, reading)
    return writing
