"""Did it run, did it work, and does it need me?"""

from starlette.responses import Response

from rota.api.routing import Call
from rota.console.rendering import Pages, render
from rota.core.actors import Level
from rota.store import tasks
from rota.views.forms import suggestions
from rota.views.overview import overview
from rota.views.settings import nothing_connected
from rota.views.status import troubles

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
