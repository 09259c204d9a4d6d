"""The facts that a workflow and a service are both described with."""

from collections.abc import Iterator, Mapping

from rota.core.redaction import Redactor
from rota.core.text import listed
from rota.engine.catalog import Catalog
from rota.server.views.shapes import Fact

Facts = Iterator[tuple[str, str]]
"""Each a label, and its words."""


def without_secrets(catalog: Catalog, facts: list[tuple[str, str]]) -> list[Fact]:
    """An invited device reads these, and a key may have been pasted into a command or a prompt."""
    redactor = Redactor(catalog.resolver.secrets())
    return [Fact(label, redactor.text(words)) for label, words in facts]


def variables(env: Mapping[str, str], env_file: str | None) -> Facts:
    if names := [*env, *([f"those in {env_file}"] if env_file else [])]:
        yield "Variables", listed(names)
