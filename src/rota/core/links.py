"""Where a path leads, and by which links."""

import os

_MOST_LINKS = 40


def within(path: str, *roots: str) -> bool:
    return any(path == root or path.startswith(root.rstrip(os.sep) + os.sep) for root in roots)


def link_at(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def route(path: str) -> list[str]:
    """Every link on the way, and last the place that the path really names, which need not exist."""
    links: list[str] = []
    here, ahead = os.sep, path.split(os.sep)
    while ahead:
        step = os.path.normpath(os.path.join(here, ahead.pop(0)))
        if (target := link_at(step)) is None:
            here = step
        elif len(links) == _MOST_LINKS:
            return [*links, step]
        else:
            links.append(step)
            here, ahead = os.sep if os.path.isabs(target) else here, target.split(os.sep) + ahead
    return [*links, here]
