"""Joins standard input and output to the socket at a path, for an agent that can only start MCP servers."""

import os
import select
import socket
import sys

from rota.core.sockets import at_path


def relay(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as runner:
        at_path(runner.connect, path)
        while True:
            source = select.select([0, runner.fileno()], [], [])[0][0]
            if not (chunk := os.read(source, 65_536)):
                return
            if source == 0:
                runner.sendall(chunk)
            else:
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    relay(sys.argv[1])
