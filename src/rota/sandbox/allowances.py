"""The entries of `allow` and `allow_hosts`: which calls one covers, and the narrowest that covers a call."""

import re
import shlex
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from rota.core.errors import Invalid
from rota.core.protocol.messages import Facts

MCP = "mcp:"
EDITS = "edit:folder"
PRECHECK, SOURCES = "unsandboxed:precheck", "unsandboxed:sources"

# Even inside quotes: what matches must read the same to every shell and to the person.
_METACHARACTER = r"[;&|<>()$`\\*?\[\]{}~#!\x00-\x08\x0a-\x1f\x7f]"


def check_allow(entries: tuple[str, ...]) -> None:
    for entry in entries:
        if entry.startswith(MCP):
            if not re.fullmatch(r"[\w-]+(\.[^\s*]+)?", entry.removeprefix(MCP)):
                raise Invalid(
                    f"{entry[:80]!r} could never match. Use mcp:SERVER or mcp:SERVER.TOOL, with no wildcard."
                )
        elif not plain_words(entry):
            raise Invalid(
                f"{entry[:80]!r} could never match. An entry is a command's first words, like 'gh pr list', "
                "with no wildcard, ~, $, pipe or other shell syntax. Put anything longer in a script."
            )


def covers(facts: Facts, allow: Iterable[str], allow_hosts: Iterable[str]) -> str | None:
    """The entry that allows this call, if any does."""
    if facts.effect == "fetch":
        return next((entry for entry in allow_hosts if _covers_host(entry.lower(), facts)), None)
    if facts.effect == "edit":
        ordinary = facts.place == "folder" and not (facts.protected or facts.credential)
        return EDITS if ordinary and EDITS in allow else None
    if facts.effect == "mcp":
        names = (MCP + facts.target, MCP + facts.target.partition(".")[0])
        return next((entry for entry in allow if entry in names), None)
    argv = plain_words(facts.target) or []
    for entry in allow:
        if reaches_outside(entry) and (prefix := plain_words(entry)) and argv[: len(prefix)] == prefix:
            return entry
    return None


def reaches_outside(entry: str) -> bool:
    """Whether it names a command that an agent may run outside the sandbox."""
    return not entry.startswith(MCP) and entry not in (EDITS, PRECHECK, SOURCES)


def narrowest(facts: Facts) -> tuple[str, str] | None:
    """The key and the entry that would allow this call from now on. Some calls are always asked about."""
    if facts.effect == "fetch":
        url = urlsplit(facts.target)
        key, entry = (
            "allow_hosts",
            _with_port(url) if facts.private else url.netloc.rpartition("@")[2].lower(),
        )
    elif facts.effect == "mcp":
        key, entry = "allow", MCP + facts.target
    elif facts.effect == "edit":
        key, entry = "allow", EDITS
    elif facts.effect == "command":
        key, entry = "allow", facts.target.strip()
    else:
        return None
    return (key, entry) if "*" not in entry and covers(facts, [entry], [entry]) else None


def plain_words(line: str) -> list[str] | None:
    """The argv of a line that a shell would only split."""
    if re.search(_METACHARACTER, line.strip()):
        return None
    try:
        return shlex.split(line)
    except ValueError:
        return None


def _covers_host(entry: str, facts: Facts) -> bool:
    url = urlsplit(facts.target)
    host = url.hostname or ""
    exact = entry in (host, f"[{host}]", _with_port(url))
    if facts.private:  # Whoever controls a name can point it inwards, so only the address itself will do.
        return exact and (host == "localhost" or _is_address(host))
    return exact or (entry.startswith("*.") and host.endswith(entry[1:]))


def _with_port(url: SplitResult) -> str:
    address = url.netloc.rpartition("@")[2].lower()
    return address if url.port else f"{address}:{443 if url.scheme == 'https' else 80}"


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
