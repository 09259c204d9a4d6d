"""The parts of a forge's answers that Rota reads. GitHub and Gitea agree on them."""

from typing import Annotated

from msgspec import Meta, Struct

# These two end up in paths and in git's arguments.
Commit = Annotated[str, Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64}|)\Z")]
FullName = Annotated[str, Meta(pattern=r"\A\w[\w.-]*/(?!\.\.?\Z)[\w.-]+\Z")]


class User(Struct):
    login: str


class Repo(Struct):
    full_name: FullName
    id: int = 0
    archived: bool = False
    empty: bool = False
    mirror: bool = False
    has_pull_requests: bool = True

    @property
    def takes_pulls(self) -> bool:
        return self.has_pull_requests and not (self.archived or self.empty or self.mirror)


class Side(Struct):
    ref: str
    sha: Commit
    repo: Repo | None = None  # A fork may have been deleted.


class Label(Struct):
    name: str


class Remark(Struct, kw_only=True):
    """A review, a comment, or the opening of a pull request."""

    html_url: str
    body: str | None = None
    user: User | None = None
    state: str = ""


class Pull(Remark, kw_only=True):
    number: int
    title: str
    created_at: str
    head: Side
    base: Side
    draft: bool = False
    labels: list[Label] | None = None

    @property
    def is_from_fork(self) -> bool:
        return not (
            self.head.repo and self.base.repo and self.head.repo.full_name == self.base.repo.full_name
        )


class File(Struct):
    filename: str
    previous_filename: str | None = None
