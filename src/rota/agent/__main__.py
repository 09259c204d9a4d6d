"""`python -P -m rota.agent`, with a socket to the daemon as its standard input."""

import asyncio
import os
import socket
import sys

from rota.agent.serving import serve
from rota.core import concurrency
from rota.core.clock import Clock
from rota.core.protocol.channel import to_daemon

# The SDKs would take keys, headers and addresses from these. Only the spec may supply them.
_SDK_VARIABLES = ("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "OPENROUTER_", "OLLAMA_", "PYDANTIC_AI_")


async def main() -> None:
    for name in [name for name in os.environ if name.startswith(_SDK_VARIABLES)]:
        del os.environ[name]
    streams = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    await serve(to_daemon(*streams), Clock())
    os._exit(0)  # Nobody is left to hear from a tool that is still busy in its thread.


if __name__ == "__main__":
    concurrency.run(main())
