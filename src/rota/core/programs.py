"""Finding and starting the programs that Rota itself needs, never from a folder that an agent can write.

Ruff refuses any other way to start one. What the person wrote in a definition goes through `Spawner`.
"""

import errno
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rota.core.agent_folders import AgentFolders

if TYPE_CHECKING:
    import asyncio

Process: TypeAlias = subprocess.Popen[bytes]

SANDBOX_PATH = "ROTA_SANDBOX_PATH"
"""Holds the PATH as it was inherited, for commands in the sandbox, where an agent's folders do no harm."""

# Each says where to find code to run, or settings that can name some.
_SEARCH_PATHS = """
    PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONPYCACHEPREFIX NODE_PATH PERL5LIB RUBYLIB BASH_ENV
    LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT DYLD_LIBRARY_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_INSERT_LIBRARIES
    GIT_EXEC_PATH GIT_SSH GIT_ASKPASS GIT_CONFIG_GLOBAL SSH_ASKPASS"""


def python(module: str, *arguments: str) -> list[str]:
    """The command that runs a module. With -P, it imports nothing from the folder that it starts in."""
    return [sys.executable, "-P", "-m", module, *arguments]


def environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """These variables, or this process's, without the search paths that could lead to an agent's folder."""
    folders = AgentFolders()
    given = os.environ if variables is None else variables
    return _without(given, lambda entry: not os.path.isabs(entry) or bool(folders.around(entry)))


def clean_own_environment() -> None:
    """For whatever inherits it, and for libraries that start programs: `platform` runs `uname`."""
    folders = AgentFolders()
    cleaned = _without(os.environ, lambda entry: os.path.isabs(entry) and bool(folders.around(entry)))
    for name in _SEARCH_PATHS.split():
        if cleaned.get(name) != os.environ.get(name):
            if name == "PATH":
                os.environ.setdefault(SANDBOX_PATH, os.environ[name])
            if name in cleaned:
                os.environ[name] = cleaned[name]
            else:
                del os.environ[name]


def find(name: str, search_path: str | None = None) -> str | None:
    """The program's absolute path. Without `search_path`, this process's PATH is searched."""
    entries = os.get_exec_path() if search_path is None else search_path.split(os.pathsep)
    folders = AgentFolders()
    for place in [name] if os.sep in name else (os.path.join(entry, name) for entry in entries):
        is_program = os.path.isabs(place) and os.access(place, os.X_OK) and os.path.isfile(place)
        if is_program and (place == sys.executable or not folders.around(place)):
            return place
    return None


def start(argv: Sequence[str], **options: Any) -> Process:
    """As `subprocess.Popen`, in bytes. Unless given `cwd`, it starts in the root folder."""
    return subprocess.Popen(argv, **_safely(argv, options))


def run(argv: Sequence[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
    """As `subprocess.run`, and otherwise as `start`."""
    return subprocess.run(argv, check=False, **_safely(argv, options))


async def start_async(argv: Sequence[str], **options: Any) -> "asyncio.subprocess.Process":
    """As `asyncio.create_subprocess_exec`, and otherwise as `start`."""
    import asyncio

    return await asyncio.create_subprocess_exec(*argv, **_safely(argv, options))


def _safely(argv: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    variables = environment(options.get("env"))
    program = find(argv[0], variables.get("PATH", os.defpath))
    if program is None:
        raise FileNotFoundError(errno.ENOENT, "No such program outside agents' folders", argv[0])
    return {"cwd": os.sep, **options, "env": variables, "executable": program}


def _without(variables: Mapping[str, str], is_unsafe: Callable[[str], bool]) -> dict[str, str]:
    kept = dict(variables)
    for name in kept.keys() & set(_SEARCH_PATHS.split()):
        # An empty entry is the current folder, but an empty GIT_ASKPASS is a setting, and a lone word is
        # looked up on a search path.
        is_word = name.startswith(("GIT_SSH", "LD_PRELOAD")) or name.endswith("ASKPASS")
        if is_word and os.sep not in kept[name]:
            continue
        if entries := [entry for entry in kept[name].split(os.pathsep) if not is_unsafe(entry)]:
            kept[name] = os.pathsep.join(entries)
        elif name == "PATH":
            kept[name] = os.defpath
        else:
            del kept[name]
    return kept
