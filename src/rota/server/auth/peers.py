"""Whose program is at the other end of a connection on this computer. Only Linux says."""

import os
from pathlib import Path

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))


def is_another_account(client_port: int, server_port: int) -> bool:
    """Root does not count: it can do anything already, and relays a Windows browser's connections in WSL."""
    ends = (f":{client_port:04X}", f":{server_port:04X}")
    for table in filter(Path.exists, _TABLES):
        for line in table.read_text(encoding="ascii").splitlines()[1:]:
            _, local, remote, _, _, _, _, uid, *_ = line.split()
            if (local[-5:], remote[-5:]) == ends and int(uid) not in (os.geteuid(), 0):
                return True
    return False
