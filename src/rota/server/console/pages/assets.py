"""Stylesheets, scripts and icons."""

from starlette.responses import FileResponse, Response

from rota.core.actors import Level
from rota.core.errors import NotFound
from rota.server.api.routing import Call
from rota.server.console.rendering import STATIC, Pages

page = Pages()

_FILES = {path.name: path for path in STATIC.iterdir()}


@page("GET", "/static/{version}/{name}", Level.INVITED)
async def asset(call: Call, version: str, name: str) -> Response:
    if name not in _FILES:
        raise NotFound("There is no such file.")
    return FileResponse(_FILES[name], headers={"Cache-Control": "private, max-age=31536000, immutable"})
