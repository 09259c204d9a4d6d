"""The keys that a workflow's sources need, and how to add one so that it can do all that is asked of it."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from rota.config.key_uses import server_of
from rota.config.sources import Forge, GitHub, Gmail, Imap, Mail, SourceTable, Webhook
from rota.config.tables import Workflow
from rota.core.errors import NotFound, RotaError
from rota.core.text import did_you_mean
from rota.keys.bindings import Binding, Destination
from rota.keys.keychain import Keychain


class MissingKey(Struct):
    name: str
    words: str
    hosts: list[str] = []  # Where the draft would send it.
    posts: bool = False
    is_pasted: bool = True  # Otherwise it comes from signing in.

    @property
    def advice(self) -> str:
        binding = Binding(tuple(self.hosts), ("GET", "POST") if self.posts else ())
        return f" Add it with `{binding.command(self.name)}`." if self.is_pasted else ""


def say_missing_keys(keychain: Keychain, workflow: Workflow) -> Iterator[str]:
    for key in {each.name: each for each in source_keys(workflow) if not keychain.has(each.name)}.values():
        yield key.words + key.advice


def require_key(keychain: Keychain, workflow: Workflow, source: SourceTable) -> None:
    """The request that missed it knows only of reading, while the workflow may also post with it."""
    for key in sorted(source_keys(workflow), key=lambda key: not key.posts):
        if isinstance(source, Forge | Imap) and key.name == source.key and not keychain.has(key.name):
            raise NotFound(key.words + did_you_mean(key.name, keychain.bindings()) + key.advice)


def reads_with_a_key(workflow: Workflow, *, for_event: bool) -> bool:
    """Whether a run needs a key to read its event, or else what it gathers."""
    sources = workflow.watch if for_event else workflow.gather
    return any(isinstance(each, Forge | Mail) and each.key for each in sources)


def source_keys(workflow: Workflow) -> Iterator[MissingKey]:
    for source in filter(None, (*workflow.sources, workflow.forge)):
        if isinstance(source, Gmail):
            words = f"Gmail needs you to sign in: run `rota key login {source.key}`."
            yield MissingKey(source.key, words, is_pasted=False)
        elif isinstance(source, Webhook):
            yield MissingKey(source.key, f"There is no signing secret called {source.key} yet.")
        elif isinstance(source, Forge | Imap) and source.key:
            hosts = []
            with suppress(RotaError):  # The person names the host instead.
                hosts = [Destination.of(server_of(source)).address]
            if isinstance(source, GitHub) and source.url == GitHub("").url:
                hosts.append("github.com")  # Where its repositories are fetched from.
            if isinstance(source, Imap):
                what, posts = "password", workflow.then == "draft"
            else:
                what, posts = "token", workflow.then == "review" or source is workflow.forge
            yield MissingKey(source.key, f"There is no {what} called {source.key} yet.", hosts, posts)
