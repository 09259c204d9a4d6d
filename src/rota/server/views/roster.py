"""The workflows that a search finds, a page at a time."""

from collections import Counter
from math import ceil
from typing import get_args

from msgspec import Struct

from rota.core.errors import Invalid
from rota.core.text import listed
from rota.engine.catalog import Catalog
from rota.server.views.badges import BADGES
from rota.server.views.context import ViewContext
from rota.server.views.formatting import say_cost
from rota.server.views.shapes import Badge, State, WorkflowView
from rota.server.views.spend import spent_today
from rota.server.views.workflows import WorkflowTable, workflow_names
from rota.store import history, workflows

RECENT = 10


class Roster(Struct):
    shown: list[WorkflowView]
    counts: dict[str, int]  # Of what the search finds, by state.
    page: int
    pages: int
    is_empty: bool  # There is no workflow at all.


class Lately(Struct):
    outcomes: list[Badge]  # Oldest first.
    outcomes_words: str
    cost_words: str  # Today's.


def roster(context: ViewContext, search: str, state: str | None, *, page: int, size: int) -> Roster:
    if state and state not in get_args(State):
        raise Invalid(f"A workflow's state is {listed(get_args(State), 'or')}.")
    table, every = WorkflowTable(context, workflows.every(context.db)), workflow_names(context.catalog)
    found = every
    for word in search.casefold().split():
        found = [name for name in found if word in _searched(context.catalog, name)]
    states = {name: table.state_of(name) for name in found}
    counts = Counter(states.values())
    found = [name for name in found if state in (None, states[name])]
    pages = max(ceil(len(found) / size), 1)
    page = min(page, pages)
    return Roster(
        shown=table.rows(found[(page - 1) * size : page * size]),
        counts={each: counts[each] for each in get_args(State) if counts[each] or each == state},
        page=page,
        pages=pages,
        is_empty=not every,
    )


def lately(context: ViewContext, name: str) -> Lately:
    db = context.db
    if (standing := workflows.named(db, name)) is None:
        return Lately([], "No runs yet", "")
    outcomes = [BADGES[each] for each in history.latest_outcomes(db, standing.id, RECENT)]
    words = ", ".join(each.label for each in reversed(outcomes))
    return Lately(
        outcomes=outcomes,
        outcomes_words=f"Latest first: {words}" if words else "No runs yet",
        cost_words=say_cost(spent_today(context, standing.id)),
    )


def _searched(catalog: Catalog, name: str) -> str:
    definition = catalog.by_name.get(name)
    about = f"{definition.sentence} {definition.workflow.description or ''}" if definition else ""
    return f"{name} {about}".casefold()
