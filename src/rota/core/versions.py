"""Versions of what a person can approve, so that a yes applies only to what they were shown.

A route that approves something declares it with `approves=`; see `rota.server.api.routing`.
"""

import hashlib
from typing import NamedTuple

from msgspec import json

from rota.core.errors import Refused
from rota.core.text import listed


class Changed(Refused):
    """What the request is about is no longer what the person saw."""


def version_of(**parts: object) -> str:
    """A digest of each part, under a name that a refusal can use: `text=…` gives "its text has changed"."""
    return ".".join(
        f"{name}-{hashlib.sha256(json.encode(part)).hexdigest()[:20]}" for name, part in parts.items()
    )


class Current(NamedTuple):
    """Something that can be approved, as it is now."""

    name: str
    version: str
    advice: str  # What is new, or how to see it.
    ignoring: str = ""  # A part that has no bearing on this request.

    def require(self, seen: str | None) -> None:
        """`seen` is None only for a script that named no version."""
        if seen is None or seen == self.version:
            return
        before, now = _parts(seen), _parts(self.version)
        if self.ignoring and before == now | {self.ignoring: before.get(self.ignoring)}:
            return
        changed = [name.replace("_", " ") for name in now if before.get(name, now[name]) != now[name]]
        which = f" (its {listed(changed)})" if changed else ""
        raise Changed(f"{self.name} has changed since you saw it{which}, so nothing was done. {self.advice}")


def _parts(version: str) -> dict[str, str]:
    return {name: digest for name, _, digest in (part.partition("-") for part in version.split("."))}
