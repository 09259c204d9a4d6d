"""Services and their screens."""

from starlette.responses import Response

from rota.core.actors import Level
from rota.server.api.routing import Call
from rota.server.console.rendering import Pages, render
from rota.server.views.services import all_services, describe_service

page = Pages()


@page("GET", "/services", Level.INVITED)
async def every_service(call: Call) -> Response:
    return render(call, "services.html", services=all_services(call.views))


@page("GET", "/services/{name}", Level.INVITED)
async def one_service(call: Call, name: str) -> Response:
    return render(call, "service.html", description=describe_service(call.views, name))
