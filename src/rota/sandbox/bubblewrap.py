"""A layout as bubblewrap's arguments, on Linux."""

import os

from rota.sandbox.layout import Layout

ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
# With namespaces of its own, a command could shed the pins. Bubblewrap has had this since 0.8.
NO_NESTING = ("--unshare-user", "--disable-userns")


def arguments(layout: Layout) -> list[str]:
    mounts: list[tuple[str, ...]] = [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")]
    # Root needs no capability to write here.
    mounts += [("--ro-bind-try", path, path) for path in ("/proc/sys", "/proc/sysrq-trigger")]
    mounts += [("--symlink", target, path) for path, target in layout.links.items()]
    mounts += [("--ro-bind", path, path) for path in layout.readable]
    mounts += [("--bind", path, path) for path in layout.writable]
    mounts += [("--ro-bind", path, path) for path in layout.fixed]
    mounts += [
        ("--tmpfs", path) if os.path.isdir(path) else _mask(path, os.devnull) for path in layout.hidden
    ]
    mounts += [_mask(path, stand_in) for path, stand_in in layout.masked.items()]
    mounts.sort(key=lambda mount: mount[-1].count(os.sep))
    if layout.pinned:
        # A mount point cannot be renamed, even when another mount covers it. Left uncovered, these would
        # make every move from one folder to another a move between file systems.
        top = layout.writable[0]
        covered = mounts.index(("--bind", top, top))
        mounts[covered:covered] = [("--bind", path, path) for path in [top, *layout.pinned]]
    network = ["--share-net"] if layout.network else []
    return [*ISOLATION, *network, *(word for mount in mounts for word in mount), "--chdir", layout.start]


def _mask(path: str, stand_in: str) -> tuple[str, ...]:
    return ("--dev-bind" if stand_in == os.devnull else "--ro-bind", stand_in, path)
