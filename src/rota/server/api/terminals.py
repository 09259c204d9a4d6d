"""Routes that show a live terminal and type into it.

A viewer is sent each `Frame` as JSON, and the socket closes normally when the program ends. It sends keys
as binary messages, and its size as JSON. A `screen` route ignores both.
"""

from contextlib import suppress
from typing import Annotated

import msgspec
from starlette.status import WS_1003_UNSUPPORTED_DATA
from starlette.websockets import WebSocket, WebSocketDisconnect

from rota.core.actors import Level
from rota.core.concurrency import first_to_end
from rota.server.api.routing import Call, Routes, whole_number
from rota.server.views.output import Attachable, attach_target, run_terminal, service_terminal
from rota.server.views.shapes import AttachTarget
from rota.system.process.pty import Size
from rota.system.terminal.screen import Viewer

route = Routes()

LARGEST_SIDE = 1000


class _Resize(msgspec.Struct):
    rows: Annotated[int, msgspec.Meta(ge=1, le=LARGEST_SIDE)]
    columns: Annotated[int, msgspec.Meta(ge=1, le=LARGEST_SIDE)]


@route("GET", "/workflows/{name}/going", Level.INVITED)
async def read_attach_target(call: Call, name: str) -> AttachTarget:
    """The run of a workflow that is going now, for attaching to it."""
    return await attach_target(call.views, name)


@route.socket("/runs/{run}/screen", Level.INVITED)
async def watch_run(call: Call, socket: WebSocket, run: str) -> None:
    """Watch a run's terminal."""
    await _attach(call, socket, await run_terminal(call.views, whole_number("A run", run)), may_type=False)


@route.socket("/runs/{run}/terminal", Level.OWNER)
async def join_run(call: Call, socket: WebSocket, run: str) -> None:
    """Watch and type into a run's terminal, sized to `?rows=` and `?columns=`."""
    await _attach(call, socket, await run_terminal(call.views, whole_number("A run", run)), may_type=True)


@route.socket("/services/{name}/screen", Level.INVITED)
async def watch_service(call: Call, socket: WebSocket, name: str) -> None:
    """Watch a service's terminal."""
    await _attach(call, socket, await service_terminal(call.views, name), may_type=False)


@route.socket("/services/{name}/terminal", Level.OWNER)
async def join_service(call: Call, socket: WebSocket, name: str) -> None:
    """Watch and type into a service's terminal, sized to `?rows=` and `?columns=`."""
    await _attach(call, socket, await service_terminal(call.views, name), may_type=True)


async def _attach(call: Call, socket: WebSocket, target: Attachable, *, may_type: bool) -> None:
    rows, columns = (call.number(side, 0, most=LARGEST_SIDE) for side in Size._fields)
    async with call.engine.screens.watch(*target) as viewer:
        if may_type and rows and columns:
            viewer.resize(Size(rows, columns))
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await first_to_end(_show(socket, viewer), _listen(socket, viewer if may_type else None))


async def _show(socket: WebSocket, viewer: Viewer) -> None:
    async for frame in viewer.frames():
        await socket.send_text(msgspec.json.encode(frame).decode())
    await socket.close()


async def _listen(socket: WebSocket, viewer: Viewer | None) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        if viewer is None:
            continue
        if message.get("text") is None:
            viewer.type(message["bytes"])
            continue
        try:
            size = msgspec.json.decode(message["text"], type=_Resize)
        except (msgspec.MsgspecError, RecursionError):
            words = f"Send keys as binary, and a size as JSON with rows and columns from 1 to {LARGEST_SIDE}."
            await socket.close(WS_1003_UNSUPPORTED_DATA, words)
            return
        viewer.resize(Size(size.rows, size.columns))
