"""Routes that show and settle what waits to go out."""

from msgspec import Struct

from rota.core.actors import Level
from rota.core.errors import Invalid, Refused
from rota.core.versions import Current
from rota.engine.delivery import outbox
from rota.server.api.routing import Call, Routes
from rota.server.views.outbox import OutboxItemView, item_views, message_version, unsettled_item_views
from rota.server.views.shapes import Done
from rota.store.deliveries import DeliveryKind

route = Routes()


class _Edit(Struct, forbid_unknown_fields=True):
    body: str | None = None
    latest: bool = False


async def _current(call: Call, ref: str) -> Current:
    found = outbox.find(call.engine.store.db, ref, DeliveryKind.OUTBOX, DeliveryKind.MESSAGE)
    if found.kind is DeliveryKind.MESSAGE:
        return Current(f"o{found.id}", message_version(found), "`rota needs` shows it.")
    (item,) = item_views(call.views, [found])
    changes = [] if item.state == "held" else [item.words]
    advice = f"Read it again with `rota outbox show {item.ref}`."
    return Current(item.ref, item.version, " ".join([*changes, *item.remarks, advice]))


async def _current_text(call: Call, ref: str) -> Current:
    """A new commit is no reason to refuse what the person wrote."""
    current = await _current(call, ref)
    return current._replace(advice=f"{current.advice} Keep a copy of your text first.", ignoring="subject")


@route("GET", "/outbox", Level.INVITED)
async def read_all(call: Call) -> list[OutboxItemView]:
    """Everything in the outbox that is not yet posted or discarded."""
    return unsettled_item_views(call.views)


@route("GET", "/outbox/{ref}", Level.INVITED)
async def read(call: Call, ref: str) -> OutboxItemView:
    """One item of the outbox."""
    return item_views(call.views, [outbox.find(call.engine.store.db, ref)])[0]


@route("PATCH", "/outbox/{ref}", Level.OWNER, approves=_current_text)
async def edit(call: Call, ref: str) -> OutboxItemView:
    """Replace its text with `body`, or with the task's newest reply if `latest` is true."""
    asked = call.body(_Edit)
    if asked.latest == (asked.body is not None):
        raise Invalid("Give either a body or latest.")
    engine = call.engine
    if asked.body is None:
        await outbox.take_latest(
            engine.store, engine.clock, engine.catalog, engine.worktrees, ref, call.actor
        )
    else:
        outbox.edit(engine.store, engine.clock, engine.catalog, ref, asked.body, call.actor)
    return await read(call, ref)


@route("POST", "/outbox/{ref}/post", Level.INVITED, approves=_current)
async def post(call: Call, ref: str) -> OutboxItemView:
    """Send it, and answer when that has worked or failed."""
    (item,) = item_views(
        call.views, [await outbox.post(call.engine.store, call.engine.clock, ref, call.actor)]
    )
    if item.state not in ("posted", "waiting"):
        stays = f"It stays in the outbox as {item.ref}." if item.state == "failed" else None
        raise Refused(" ".join(filter(None, [item.words, item.error, stays])))
    return item


@route("POST", "/outbox/{ref}/discard", Level.INVITED, approves=_current)
async def discard(call: Call, ref: str) -> Done:
    """Drop it without sending it."""
    discarded = outbox.discard(call.engine.store, call.engine.clock, ref, call.actor)
    in_doubt = discarded.kind is DeliveryKind.OUTBOX and discarded.attempts
    return Done(
        f"Discarded o{discarded.id}." + (" Whatever an earlier attempt posted stays." if in_doubt else "")
    )
