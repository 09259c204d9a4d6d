"""The keys of each kind of source, as `watch`, `gather` and `forge` take them."""

import shlex
from typing import Annotated, ClassVar, Literal, TypeAlias, get_args

from msgspec import Meta, Struct

from rota.config import values
from rota.core.durations import parse_duration
from rota.core.fields import Field
from rota.core.text import listed, one_line


def _key(description: str, example: str) -> Meta:
    return Field(description, example, check=values.check_key_name).meta


def _text(description: str, example: str) -> Meta:
    return Field(description, example, check=values.check_one_line).meta


def _url(description: str, example: str) -> Meta:
    return Field(description, example, check=values.check_url).meta


class _Source(Struct, frozen=True, omit_defaults=True, kw_only=True, tag_field="source"):
    fields: ClassVar[tuple[str, ...] | None] = None  # What filters may name; None when the items decide.
    incidental: ClassVar[tuple[str, ...]] = ("every", "existing", "key")  # These do not change what it lists.

    every: Annotated[
        str, Field("How often it is checked, from 1m to 24h.", '"10m"', check=values.check_every).meta
    ] = "2m"
    existing: Annotated[
        bool, Field("Whether what is there at the first check counts as new.", "true").meta
    ] = False

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def every_seconds(self) -> int:
        return parse_duration(self.every)

    @property
    def identity(self) -> tuple[str | None, ...]:
        """Only what makes it another source of its kind. Through any other edit, what was seen stays seen."""
        return ()

    def reads_the_same_as(self, other: "_Source") -> bool:
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name)
            for name in self.__struct_fields__
            if name not in self.incidental
        )


class _Forge(_Source, frozen=True):
    fields = ("repo", "author", "base", "head", "draft", "fork", "labels", "title", "paths")

    repo: Annotated[
        str | tuple[str, ...],
        Field("OWNER/NAME, a list of them, or OWNER/*.", '"acme/app"', check=values.check_repos).meta,
    ]
    key: Annotated[str | None, _key("The name of a token from `rota key add`.", '"forge"')] = None

    @property
    def repos(self) -> tuple[str, ...]:
        return (self.repo,) if isinstance(self.repo, str) else self.repo


class GitHub(_Forge, frozen=True, tag="github"):
    """Open pull requests on GitHub."""

    url: Annotated[str, _url("The root of the API.", '"https://git.example.com/api/v3"')] = (
        "https://api.github.com"
    )


class Gitea(_Forge, frozen=True, kw_only=True, tag="gitea"):
    """Open pull requests on Gitea or Forgejo."""

    url: Annotated[str, _url("The root of the site.", '"https://git.example.com"')]


class _Mail(_Source, frozen=True):
    fields = ("from", "to", "subject", "labels", "date")

    key: Annotated[str, _key("The name of a key from `rota key add` or `rota key login`.", '"mail"')]
    search: Annotated[
        str, Field("Only mail that the server finds with this search.", '"from:acme.com"').meta
    ] = ""


class Gmail(_Mail, frozen=True, tag="gmail"):
    """Threads in Gmail."""

    incidental = ("every", "existing")  # The key says whose mail it is.

    url: Annotated[str, _url("The root of the API.", '"https://gmail.googleapis.com"')] = (
        "https://gmail.googleapis.com"
    )


class Imap(_Mail, frozen=True, kw_only=True, tag="imap"):
    """Threads in a folder on an IMAP server."""

    search: Annotated[str, Field("Only mail that this IMAP search finds.", '"UNSEEN"').meta] = ""
    host: Annotated[str, Field("The server's name.", '"imap.example.com"', check=values.check_host).meta]
    user: Annotated[str, _text("The name to log in with.", '"me@example.com"')]
    port: Annotated[int, Meta(ge=1, le=65535), Field("The server's port.", "993").meta] = 993
    folder: Annotated[str, _text("The folder to read.", '"Support"')] = "INBOX"

    @property
    def identity(self) -> tuple[str | None, ...]:
        """A whole address names the account, wherever its server has moved."""
        return self.user.lower(), None if "@" in self.user else self.host, self.folder


class Lines(_Source, frozen=True, tag="command"):
    """The JSON lines that a program prints."""

    command: Annotated[
        tuple[str, ...],
        Field(
            "A program and its arguments, run in workdir with no shell.",
            '["list-tickets", "--open"]',
            forgive=values.program_at_home,
            check=values.check_fixed_program,
        ).meta,
    ]


class Git(_Source, frozen=True, tag="git"):
    """The newest commit on a branch."""

    fields = ("author", "title", "paths")

    repo: Annotated[
        str, Field("A folder, or a URL that git can read.", '"~/src/app"', check=values.check_git_repo).meta
    ]
    branch: Annotated[
        str | None,
        Field(
            "Unset, the one that is checked out, or a URL's default.", '"main"', check=values.check_branch
        ).meta,
    ] = None

    @property
    def identity(self) -> tuple[str | None, ...]:
        return (self.branch,)


class Webhook(_Source, frozen=True, tag="webhook"):
    """Signed requests to /hooks/NAME."""

    key: Annotated[str, _key("The name of the signing secret, from `rota key add`.", '"hook"')]


class Chain(_Source, frozen=True, tag="workflow"):
    """Another workflow's runs, as they end."""

    fields = ("outcome",)

    name: Annotated[str, Field("The workflow to follow.", '"backup"', check=values.check_name).meta]
    on: Annotated[
        Literal["success", "failure"], Field("A failure counts once no retry is left.", '"failure"').meta
    ] = "success"


Forge: TypeAlias = GitHub | Gitea
Mail: TypeAlias = Gmail | Imap
SourceTable: TypeAlias = GitHub | Gitea | Gmail | Imap | Lines | Git | Webhook | Chain

SOURCES: dict[str, type[SourceTable]] = {
    str(each.__struct_config__.tag): each for each in get_args(SourceTable)
}
SOURCE_KEYS = ("watch", "gather", "forge")


def say_source(table: SourceTable) -> str:
    """What it yields, as in "pull requests in acme/app"."""
    match table:
        case GitHub() | Gitea():
            return f"pull requests in {listed(table.repos)}"
        case Gmail() | Imap():
            where = "Gmail" if isinstance(table, Gmail) else f"{table.folder} of {table.user}"
            return f"mail in {where}" + (f" that matches {table.search}" if table.search else "")
        case Lines():
            return f"items from `{one_line(shlex.join(table.command), 80)}`"
        case Git():
            return f"commits on {table.branch or 'the default branch'} of {table.repo}"
        case Webhook():
            return "webhook deliveries"
        case Chain():
            return f"{'successes' if table.on == 'success' else 'failures'} of {table.name}"
