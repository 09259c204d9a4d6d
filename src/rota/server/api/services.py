"""Routes that list, start, stop and follow services."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from rota.core.actors import Level
from rota.server.api.routing import Call, Routes
from rota.server.views import services
from rota.server.views.shapes import Named, ServiceChange, ServiceDescription, ServiceView

route = Routes()


@route("GET", "/names/{name}", Level.INVITED)
async def read_kind(call: Call, name: str) -> Named:
    """Whether a name is a workflow's or a service's."""
    return services.what_is(call.views, name)


@route("GET", "/services", Level.INVITED)
async def read_all(call: Call) -> list[ServiceView]:
    """Every service, and its state."""
    return services.all_services(call.views)


@route("GET", "/services/{name}", Level.INVITED)
async def read(call: Call, name: str) -> ServiceDescription:
    """One service, with its definition in words. Only the owner gets its `keys`, which may hold secrets."""
    description = services.describe_service(call.views, name)
    return description if call.is_owner else replace(description, keys={})


@route("GET", "/services/{name}/output", Level.INVITED)
async def output(call: Call, name: str) -> AsyncIterator[bytes]:
    """A service's log. `?follow=1` goes on while it is kept running."""
    managed, follow = call.engine.services.find(name), call.flag("follow")
    return managed.service_log.follow(
        live=lambda: follow and managed.is_supervised, wake=call.engine.services.changed.next
    )


@route("POST", "/services/{name}/start", Level.OWNER)
async def start(call: Call, name: str) -> ServiceChange:
    """Start a service."""
    if await call.engine.services.start(name, call.actor):
        return services.started(call.views, "Started", name)
    view = services.one_service(call.views, name)
    return ServiceChange(f"{name} was running already. {view.words}", view)


@route("POST", "/services/{name}/restart", Level.OWNER)
async def restart(call: Call, name: str) -> ServiceChange:
    """Stop a service and start it again."""
    await call.engine.services.restart(name, call.actor)
    return services.started(call.views, "Restarted", name)


@route("POST", "/services/{name}/stop", Level.INVITED)
async def stop(call: Call, name: str) -> ServiceChange:
    """Stop a service."""
    return services.stopped(call.views, name, was_running=await call.engine.services.stop(name, call.actor))
