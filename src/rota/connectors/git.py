"""The newest commit on a branch, in a folder or behind a URL."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from rota.connectors.connector import Connector
from rota.connectors.source import Item, Listing, Source, SourceContext
from rota.core import values
from rota.core.errors import Invalid, NotFound
from rota.core.fields import Field

if TYPE_CHECKING:
    from rota.system.git.commands import Git

TIMEOUT = 180
LONGEST_MESSAGE = 64 * 1024
LONGEST_PATHS = 1024 * 1024

# The person's own settings apply, for their ssh keys and credential helper.
_REMOTE = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
_LOCAL = {"GIT_ALLOW_PROTOCOL": "none"}  # Or a partial clone would fetch with whatever its config names.


def _is_url(repo: str) -> bool:
    """As git decides it: `host:path` is one too."""
    return ":" in repo.partition("/")[0]


def _check_git_repo(repo: str) -> None:
    values.check_one_line(repo)
    if re.match(r"https?://[^/]*:[^/]*@", repo):
        raise Invalid("It holds a password. Take that out, and let git's credential helper or ssh give it.")
    if _is_url(repo) and not re.match(r"(https?|ssh|git|file)://|\w[\w.@-]*:(?!:|//)", repo):
        raise Invalid("A URL begins with https://, http://, ssh://, git:// or file://, or is USER@HOST:PATH.")


def _check_branch(branch: str) -> None:
    if not branch or not branch.isprintable() or re.search(r"^-|[ ~^:?*\[\\]|\.\.|@\{", branch):
        raise Invalid("It must be one branch's name, like main, with no wildcard.")


class GitConnector(Connector, frozen=True, tag="git"):
    """The newest commit on a branch."""

    named_after = ("repo", "branch")
    fields = ("author", "title", "paths")

    repo: Annotated[
        str, Field("A folder, or a URL that git can read.", '"~/src/app"', check=_check_git_repo).meta
    ]
    branch: Annotated[
        str | None,
        Field("Unset, the one that is checked out, or a URL's default.", '"main"', check=_check_branch).meta,
    ] = None

    @property
    def identity(self) -> tuple[str | None, ...]:
        return (self.branch,)

    def open(self, context: SourceContext) -> Source[Any]:
        return GitSource(self, context)

    def describe(self) -> str:
        return f"commits on {self.branch or 'the default branch'} of {self.repo}"

    @classmethod
    def path_fields(cls, written: Mapping[str, Any]) -> list[str]:
        return ["repo"] if isinstance(repo := written.get("repo"), str) and not _is_url(repo) else []

    def warning(self) -> str | None:
        if _is_url(self.repo) or os.path.isdir(self.repo):
            return None
        return f"There is no repository at {self.repo}. Correct the path."


class GitSource(Source[GitConnector]):
    async def check(self, cursor: dict[str, Any] | None) -> Listing:
        import asyncio

        check = self._check_remote if _is_url(self.settings.repo) else self._check_local
        item = await asyncio.to_thread(check, (cursor or {}).get("commit"))
        return Listing([item], {"commit": item.version}) if item else Listing([], cursor or {})

    def _check_local(self, seen: str | None) -> Item | None:
        from rota.system.git.commands import Git

        git, branch = Git(self.settings.repo, _LOCAL, timeout=TIMEOUT), self.settings.branch
        if missing := self.settings.warning():
            raise NotFound(missing)
        git("rev-parse", "--git-dir")
        commit = git.find("rev-parse", "--verify", "--quiet", f"{branch or 'HEAD'}^{{commit}}")
        if commit is None and branch:
            raise self._no_branch()
        if commit is None or commit == seen:
            return None
        return _item(git, branch or git.find("symbolic-ref", "--short", "HEAD") or "HEAD", commit, seen)

    def _check_remote(self, seen: str | None) -> Item | None:
        from tempfile import TemporaryDirectory

        from rota.system.git.commands import Git

        url, branch = self.settings.repo, self.settings.branch
        outside, ref = Git("/", _REMOTE, timeout=TIMEOUT), f"refs/heads/{branch}" if branch else "HEAD"
        tips = dict(line.split("\t")[::-1] for line in outside("ls-remote", "--", url, ref).splitlines())
        if ref not in tips and branch:
            raise self._no_branch()
        if tips.get(ref, seen) == seen:
            return None
        self.context.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.context.cache) as folder:
            # Two commits' trees are all that it takes to name the paths.
            options = [
                "--bare",
                "--template=",
                "--origin=origin",
                "--no-tags",
                "--depth=2",
                "--filter=blob:none",
            ]
            outside("clone", *options, *([f"--branch={branch}"] if branch else []), "--", url, folder)
            git = outside._replace(folder=folder)
            if seen:
                git.attempt("fetch", "--no-tags", "--depth=1", "origin", seen)
            name = git.find("symbolic-ref", "--short", "HEAD") or "HEAD"
            return _item(git, name, git("rev-parse", "HEAD"), seen)

    def _no_branch(self) -> NotFound:
        return NotFound(f"{self.settings.repo} has no branch {self.settings.branch!r}. Correct the name.")


def _item(git: "Git", branch: str, commit: str, seen: str | None) -> Item:
    """Its paths are all that changed since the commit last seen, however many commits came between."""
    from rota.system.git.commands import readable

    output, _ = git.first(LONGEST_MESSAGE, "rev-list", "-1", "--format=%an <%ae>%n%s%n%B", commit, "--")
    _, author, title, body = (output.decode(errors="replace") + "\n\n").split("\n", 3)
    bases = [seen, f"{commit}^"] if seen else [f"{commit}^"]
    base = next((each for each in bases if git.find("cat-file", "-e", each) is not None), "--root")
    names, _ = git.first(
        LONGEST_PATHS,
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--no-renames",
        "--no-commit-id",
        base,
        commit,
        "--",
    )
    paths = names.decode(errors="replace").split("\0")[:-1]
    return Item(
        readable(branch), commit, title, {"author": author, "title": title, "paths": paths}, body.strip()
    )
