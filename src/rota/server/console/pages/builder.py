"""Making and changing a workflow."""

from urllib.parse import quote

from starlette.responses import RedirectResponse, Response

from rota.config.editing import Editor
from rota.config.filters import OPERATORS
from rota.config.saving import Original
from rota.core.actors import Level
from rota.engine.app import Engine
from rota.server.api.routing import Call
from rota.server.console.rendering import Pages, render
from rota.server.views import forms

page = Pages()


@page("GET", "/new", Level.OWNER)
async def new(call: Call) -> Response:
    return _builder(call, None)


@page("GET", "/workflows/{name}/edit", Level.OWNER)
async def edit(call: Call, name: str) -> Response:
    original, problems = await _open(call.engine, name)
    definition = call.engine.catalog.by_name.get(name)
    # The form would show its last good version, which is not what the file holds.
    if definition is None or problems:
        return RedirectResponse(f"/workflows/{quote(name, safe='')}/file", 303)
    return _builder(call, {"name": name, "keys": definition.defined.table.keys, "digest": original.digest})


@page("GET", "/workflows/{name}/file", Level.OWNER)
async def file(call: Call, name: str) -> Response:
    original, problems = await _open(call.engine, name)
    return render(call, "workflow_file.html", name=name, file=original, text=original.text, problems=problems)


def _builder(call: Call, saved: dict[str, object] | None) -> Response:
    return render(
        call,
        "builder.html",
        saved=saved,
        cards=forms.field_groups(),
        actions=forms.ACTIONS,
        sources=forms.source_forms(),
        suggestions=forms.suggestions(call.views),
        operators=sorted(OPERATORS, key=lambda each: (OPERATORS[each][0] != "is", OPERATORS[each])),
    )


async def _open(engine: Engine, name: str) -> tuple[Original, list[str]]:
    """A workflow's file and its problems. The catalog catches up afterwards, so it is never the older."""
    catalog = engine.catalog
    async with engine.editing:
        original = Original(Editor(engine.paths, catalog.config, catalog.zone).file_of("workflow", name))
        catalog.refresh()
    own = [each for each in catalog.config.problems if each.file == str(original.path)]
    return original, [str(each) for each in own if each.name in (None, name)]
