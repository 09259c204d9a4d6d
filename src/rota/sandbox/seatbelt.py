"""A layout as the arguments of sandbox-exec, on macOS."""

import os

from rota.sandbox.layout import Layout

_BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""
# Internet sockets only, and the one Unix socket that resolves names.
_NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


def arguments(layout: Layout) -> list[str]:
    """The last rule that matches decides. Paths go in as parameters, so that none is read as a rule."""
    rules = [("allow file-read*", "subpath", path) for path in layout.readable]
    rules += [("allow file-read* file-write*", "subpath", path) for path in layout.writable]
    rules += [("deny file-write*", "subpath", path) for path in layout.fixed]
    rules += [
        ("deny file-read-data file-write*", "subpath", path) for path in [*layout.hidden, *layout.masked]
    ]
    rules += [("deny file-write-unlink", "literal", path) for path in [*layout.writable, *layout.pinned]]
    rules.sort(key=lambda rule: rule[2].count(os.sep))
    profile = [_BASE, _NETWORK if layout.network else ""]
    profile += [f'({rule} ({extent} (param "P{number}")))' for number, (rule, extent, _) in enumerate(rules)]
    parameters = [f"-DP{number}={path}" for number, (*_, path) in enumerate(rules)]
    return [*parameters, "-p", "\n".join(profile)]
