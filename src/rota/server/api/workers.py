"""The routes of workers."""

from contextlib import suppress

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from rota.core.actors import Level
from rota.core.concurrency import first_to_end
from rota.core.text import one_line
from rota.execution.messages import FromWorker
from rota.execution.remote.job import RemoteJob
from rota.server.api.routing import Call, Routes
from rota.server.views.queues import queue_views
from rota.server.views.shapes import QueueView

route = Routes()

_REPORTS = msgspec.msgpack.Decoder(FromWorker)


@route("GET", "/queues", Level.INVITED)
async def read_queues(call: Call) -> list[QueueView]:
    """Each queue that a workflow runs on, with its workers and what waits for them."""
    return await queue_views(call.views)


@route.socket("/errands/{ticket}", Level.WORKER)
async def claim(call: Call, socket: WebSocket, ticket: str) -> None:
    """Claim the work that Temporal handed over with this ticket, and report on it. `name` is the worker's."""
    worker_pool, queue = call.engine.worker_pool, call.device.queue if call.device else None
    job = worker_pool.claim(ticket, one_line(call.text("name") or call.actor.name, 64), queue)
    try:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await first_to_end(_send_orders(socket, job), _take_reports(socket, job), _hang_up(socket, job))
    finally:
        worker_pool.lose(job)


async def _send_orders(socket: WebSocket, job: RemoteJob) -> None:
    while True:
        await socket.send_bytes(msgspec.msgpack.encode(await job.orders.get()))
        job.orders.task_done()


async def _take_reports(socket: WebSocket, job: RemoteJob) -> None:
    while True:
        await job.reports.put(_REPORTS.decode(await socket.receive_bytes()))


async def _hang_up(socket: WebSocket, job: RemoteJob) -> None:
    await job.over.wait()
    await socket.close()
