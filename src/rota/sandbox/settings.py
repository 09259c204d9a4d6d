"""A command's variables, and its home in the sandbox: the person's settings without their keys."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rota.core import programs
from rota.core.errors import RotaError
from rota.core.providers import KEY_VARIABLES
from rota.protocol.spec import Spec
from rota.sandbox import files, toolchains
from rota.sandbox.git import ask_git

SYSTEM_SETTINGS = (
    "/etc/pip.conf",
    "/etc/xdg/pip/pip.conf",
    "/etc/uv/uv.toml",
    "/etc/npmrc",
    "/etc/gitconfig",
)

_INDEX_SETTINGS = """
    .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .npmrc .yarnrc .yarnrc.yml .cargo/config.toml
    .config/go/env .condarc .gemrc"""
_CERTIFICATES = r"(?i)\w*(SSL_CERT_(FILE|DIR)|_CA_BUNDLE|_CA_CERTS|CAINFO|CAFILE)|PIP_CERT"
_PASSED_ON = r"""(?ix)
    PATH | LANG | LANGUAGE | LC_\w+ | TZ | USER | LOGNAME | ROTA_MARK | (HTTPS?|ALL|NO)_PROXY
  | PYENV_VERSION | RUSTUP_TOOLCHAIN | GO(PROXY|SUMDB|NOSUMDB|PRIVATE|FLAGS|TOOLCHAIN)
  | (PIP|UV|NPM_CONFIG|YARN|COREPACK|CARGO)_\w*
    (INDEX|INDEX_URL|REGISTRY|FIND_LINKS|CONSTRAINT|_HOST|TIMEOUT|_TLS)"""
_PATH_SETTING = r'(?m)^\s*(?:cert|cafile|cainfo|ssl_verify|find-links|constraint)\s*[=:]\s*"?(/[^"\r\n]+)'
_UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}
_SECRET_LINE = (
    r"(?im)^[^=\n]*(token|password|secret|_auth|authident|extraheader|api.?key)[\w\"']*[ \t]*[=: ].*\n?"
)


def variables_outside(spec: Spec) -> dict[str, str]:
    return _without_model_keys(programs.environment({**os.environ, **_UNATTENDED, **spec.variables}), spec)


def variables_inside(spec: Spec) -> dict[str, str]:
    passed_on = {
        name: without_keys(value)
        for name, value in os.environ.items()
        if re.fullmatch(_PASSED_ON, name) or re.fullmatch(_CERTIFICATES, name) or name in toolchains.VARIABLES
    }
    if inherited := os.environ.get(programs.SANDBOX_PATH):
        passed_on["PATH"] = inherited
    return _without_model_keys({"PATH": os.defpath, **passed_on, **_UNATTENDED, **spec.variables}, spec)


def without_keys(settings: str) -> str:
    return re.sub(_SECRET_LINE, "", re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", settings))


def read_settings(path: str | Path) -> str | None:
    try:
        return os.fsdecode(Path(path).read_bytes())
    except OSError:
        return None


def index_settings(home: str) -> dict[str, str]:
    """By their place under home."""
    found = {name: read_settings(Path(home, name)) for name in _INDEX_SETTINGS.split()}
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        found[".config/pip/pip.conf"] = read_settings(chosen)
    return {name: without_keys(text) for name, text in found.items() if text}


def files_named_by(variables: Mapping[str, str], settings: Iterable[str]) -> Iterator[str]:
    """Certificates, constraints and local package folders, which installing needs."""
    for name, value in variables.items():
        if re.fullmatch(_CERTIFICATES, name) or name.endswith(("_FIND_LINKS", "_CONSTRAINT")):
            yield from re.split(r"[:,\s]+(?=/(?!/))", value)
    for text in settings:
        yield from re.findall(_PATH_SETTING, text)


def furnish(new_home: str, home: str, settings: Mapping[str, str]) -> None:
    """Commands write here too. What one has spoiled, it goes without."""
    for name, text in {**settings, ".gitconfig": _git_identity()}.items():
        with suppress(OSError, RotaError):
            files.write(os.path.join(new_home, name), files.Contents(os.fsencode(text)), durable=False)
    for toolchain in toolchains.managed(home):
        link = os.path.join(new_home, os.path.relpath(toolchain, home))
        with suppress(OSError, RotaError), files.parent_of(link, create=True) as folder:
            os.symlink(toolchain, os.path.basename(link), dir_fd=folder)


def _git_identity() -> str:
    """The rest of the person's config would ask for signing keys, helpers and hooks."""
    answer = ask_git(os.sep, "config", "-z", "--get-regexp", r"^user\.(name|email)$")
    user = {"name": "Rota", "email": "rota@localhost"}
    user |= {key.removeprefix("user."): value for key, _, value in (item.partition("\n") for item in answer)}
    return "[user]\n" + "".join(f"{key} = {json.dumps(user[key], ensure_ascii=False)}\n" for key in user)


def _without_model_keys(variables: Mapping[str, str], spec: Spec) -> dict[str, str]:
    keys = {model.key for model in (spec.model, spec.judge, spec.helper) if model and model.key}
    return {
        name: value for name, value in variables.items() if name not in KEY_VARIABLES and value not in keys
    }
