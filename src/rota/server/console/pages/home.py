"""Did it run, did it work, and does it need me?"""

from starlette.responses import Response

from rota.core.actors import Level
from rota.server.api.routing import Call
from rota.server.console.rendering import Pages, render
from rota.server.views.forms import suggestions
from rota.server.views.overview import overview
from rota.server.views.settings import nothing_connected
from rota.server.views.status import troubles
from rota.store import tasks

page = Pages()


@page("GET", "/", Level.INVITED)
async def home(call: Call) -> Response:
    engine, db = call.engine, call.engine.store.db
    return render(
        call,
        "home.html",
        overview=overview(call.views),
        troubles=list(troubles(call.views)),
        is_new=not (engine.catalog.by_name or tasks.by_hand(db, limit=1)),
        nothing_connected=nothing_connected(engine.catalog),
        suggestions=suggestions(call.views),
    )
