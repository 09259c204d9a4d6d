"""The one place where git is started. On a folder that an agent could write, it runs in the sandbox.

A repository's settings can name programs in more ways than a list could keep up with. In the sandbox such a
program finds that repository and the installed tools, and no network.
"""

import atexit
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet

from rota.core import places, programs
from rota.core.agent_folders import AgentFolders
from rota.core.errors import RotaError
from rota.core.links import link_at, route, within
from rota.sandbox import files, isolation, toolchains
from rota.sandbox.layout import Layout

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "fetch.recurseSubmodules=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_TRANSFERS = ("fetch", "ls-remote", "clone")
_PASSED_ON = r"PATH|HOME|XDG_CONFIG_HOME|LC_ALL|TZ|EMAIL|GIT_\w+"
_QUERY_TIMEOUT = 10

_started: WeakSet[programs.Process] = WeakSet()


def start_git(
    folder: str | os.PathLike[str],
    arguments: Sequence[str],
    variables: Mapping[str, str],
    *,
    settings: Iterable[str] = (),
    sandboxed: bool = False,
    read_only: bool = False,
    **streams: Any,
) -> programs.Process:
    """It leads a process group. `sandboxed` is for a folder that is an agent's whatever its path says."""
    variables, folders = programs.environment(variables), AgentFolders()
    git = programs.find("git", variables.get("PATH"))
    if git is None:
        raise RotaError("This needs git, which is not on the daemon's PATH. Install it.")
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    command, *rest = arguments
    sources = [unquote(each.removeprefix("file://")) for each in rest] if command in _TRANSFERS else []
    sources = [*filter(os.path.isabs, sources)]
    sandbox: list[str] = []
    if sandboxed or folders.around(folder):
        folder = os.path.realpath(folder)
        variables = {name: value for name, value in variables.items() if re.fullmatch(_PASSED_ON, name)}
        # This also holds where there is no sandbox: a partial clone fetches with a program of its choosing.
        variables |= {"GIT_ALLOW_PROTOCOL": "file" if sources else "none", "GIT_NO_LAZY_FETCH": "1"}
        sandbox = _sandbox(folder, sources, variables, read_only=read_only)
    elif source := next(filter(folders.around, sources), None):
        serve = [*_sandbox(os.path.realpath(source), [source], variables, read_only=True), git, "upload-pack"]
        rest.insert(0, f"--upload-pack=GIT_ALLOW_PROTOCOL=none {shlex.join(serve)}")
    argv = [*sandbox, git, "-C", os.fspath(folder), *options, command, *rest]
    _started.add(process := programs.start(argv, env=variables, start_new_session=True, **streams))
    return process


@atexit.register
def _end_unfinished() -> None:
    """The thread that would have timed one out ends with this process."""
    for process in list(_started):
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)


def ask_git(folder: str | Path, *arguments: str) -> list[str]:
    """The fields of its answer, or none if it fails. Any folder but the root is taken to be an agent's."""
    variables = {name: os.environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in os.environ}
    variables["GIT_LITERAL_PATHSPECS"] = "1"
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    with (
        suppress(OSError, RotaError),
        start_git(
            folder, arguments, variables, sandboxed=str(folder) != os.sep, read_only=True, **streams
        ) as git,
    ):
        try:
            return os.fsdecode(git.communicate(timeout=_QUERY_TIMEOUT)[0]).split("\0")[:-1]
        except subprocess.TimeoutExpired:
            os.killpg(git.pid, signal.SIGKILL)
    return []


def _sandbox(
    folder: str, sources: Sequence[str], variables: Mapping[str, str], *, read_only: bool
) -> list[str]:
    """The arguments that go before git's own. With no sandbox, no command of an agent ran unasked."""
    if isolation.why_unavailable():
        return []
    top = folder if "GIT_DIR" in variables else _top_of(folder)
    own = [*_git_folders(variables.get("GIT_DIR", top))]
    theirs = [git for source in sources if not within(source, top) for git in _git_folders(source)]
    home = os.path.realpath(os.path.expanduser("~"))
    wanted = [
        *_tools(variables.get("PATH", os.defpath), home),
        *([top, *own] if read_only else _settings_files(variables)),
        *theirs,
        *(objects for git in (*own, *theirs) for objects in _borrowed(os.path.join(git, "objects"))),
    ]
    writable = [] if read_only else _present([top, *own])
    routes = [route(path) for path in {*wanted, *sources, *own} if os.path.exists(path)]
    readable = [path for path in _present(wanted) if not within(path, *writable)]
    hops = {hop for steps in routes for hop in steps[:-1] if not within(hop, *readable, *writable)}
    rota = {os.path.realpath(path) for path in (places.config_folder(), places.state_folder())}
    layout = Layout(
        start=os.sep,
        network=False,
        variables={},
        readable=readable,
        links={hop: link_at(hop) or "" for hop in hops},
        writable=writable,
        fixed=[],
        hidden=[path for path in rota if os.path.exists(path) and within(path, *readable, *writable)],
        masked={},
        pinned=[],
    )
    # Killed along with the daemon, git would leave its locks and half a checkout behind.
    return [word for word in isolation.command(layout) if word != "--die-with-parent"]


def _present(paths: Iterable[str]) -> list[str]:
    return files.outermost({os.path.realpath(path) for path in set(paths) if os.path.exists(path)})


def _top_of(folder: str) -> str:
    places_above = map(str, (Path(folder), *Path(folder).parents))
    return next((top for top in places_above if os.path.lexists(f"{top}/.git") or _is_git(top)), folder)


def _git_folders(top: str) -> Iterator[str]:
    """The repository's own folder and, for a linked worktree, the one that it shares."""
    git = top if _is_git(top) and not os.path.lexists(f"{top}/.git") else os.path.join(top, ".git")
    if pointer := _read(git).removeprefix("gitdir: ").strip():
        git = os.path.join(top, pointer)
    yield from filter(_is_git, {git, os.path.join(git, _read(f"{git}/commondir").strip())})


def _is_git(folder: str) -> bool:
    """An agent could point at any folder, so only a repository is let in."""
    has = {name for name in ("HEAD", "refs", "commondir") if os.path.lexists(os.path.join(folder, name))}
    return "HEAD" in has and len(has) > 1


def _borrowed(objects: str, depth: int = 6) -> Iterator[str]:
    for line in _read(f"{objects}/info/alternates").splitlines() if depth else ():
        other = os.path.join(objects, line)
        if line and os.path.isdir(os.path.join(other, "pack")):
            yield other
            yield from _borrowed(other, depth - 1)


def _read(path: str) -> str:
    with suppress(OSError, RotaError):
        if contents := files.read(os.path.realpath(path)):
            return os.fsdecode(contents.data).replace("\0", "")
    return ""


@lru_cache(maxsize=4)
def _tools(search_path: str, home: str) -> list[str]:
    """With what lies around them, since git may be a version manager's, and starts others such as git-lfs."""
    known = [*toolchains.system(), *toolchains.managed(home)]
    on_path = toolchains.program_folders({"PATH": search_path})
    around = (path for folder in on_path for path in toolchains.needed_by(folder, home, known))
    return [*known, *(path for path in around if not within(home, os.path.realpath(path)))]


def _settings_files(variables: Mapping[str, str]) -> list[str]:
    """The person's own, with those that they include."""
    if variables.get("GIT_CONFIG_GLOBAL") == os.devnull:
        return []
    found = ["/etc/gitconfig", os.path.expanduser("~/.gitconfig"), f"{places.xdg_config_home()}/git/config"]
    found += filter(None, [variables.get("GIT_CONFIG_GLOBAL")])
    for file in found:  # It grows on the way.
        for named in re.findall(r'(?im)^\s*(?:path|attributesFile)\s*=\s*"?([^"#;\r\n]+)', _read(file)):
            other = os.path.join(os.path.dirname(file), os.path.expanduser(named.strip()))
            if os.path.isfile(other) and os.path.normpath(other) not in found:
                found.append(os.path.normpath(other))
    return [*found, f"{places.xdg_config_home()}/git/attributes"]
