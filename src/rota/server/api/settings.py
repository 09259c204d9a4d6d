"""Routes about the settings, models and channels, and for a first run."""

import asyncio
from typing import Any

from msgspec import Struct

from rota.core.actors import Level
from rota.core.errors import Invalid
from rota.server.api.routing import Call, Routes
from rota.server.views.settings import SettingsView, removed, settings_view, tried
from rota.server.views.shapes import Done
from rota.server.views.templates import Prefill, Starter, prefill_of, starters

route = Routes()


class _Connection(Struct, forbid_unknown_fields=True):
    provider: str = ""
    address: str = ""
    agent: str = ""
    secret: str = ""
    model: str = ""
    replace: bool | None = None


class _NewModel(Struct, forbid_unknown_fields=True):
    name: str
    keys: dict[str, Any]
    secret: str = ""


class _Change(Struct, forbid_unknown_fields=True):
    keys: dict[str, Any]


class _NewChannel(Struct, forbid_unknown_fields=True):
    name: str
    address: str


@route("GET", "/settings", Level.OWNER)
async def read(call: Call) -> SettingsView:
    """The settings in force, with the models, outside agents and channels."""
    return settings_view(call.engine.catalog)


@route("PATCH", "/settings", Level.OWNER)
async def change(call: Call) -> Done:
    """Set `keys` of `[settings]`; an empty value removes one. Refused if a workflow would become invalid."""
    await call.server.configurer(call.actor).change_settings(call.body(_Change).keys)
    return Done("Saved the settings.")


@route("POST", "/connect", Level.OWNER)
async def connect(call: Call) -> Done:
    """Test, and make the default, an `agent`, or a `model` at an `address` or a `provider` with `secret`."""
    asked, connector = call.body(_Connection), call.server.connector(call.actor)
    match asked.provider, asked.address.strip(), asked.agent:
        case provider, "", "" if provider:
            trial = await connector.connect_provider(
                provider, asked.secret.strip(), asked.model.strip(), replacing=call.may_replace(asked.replace)
            )
        case "", address, "" if address and not asked.secret:
            trial = await connector.connect_server(address, asked.model.strip())
        case "", "", agent if agent:
            trial = await connector.connect_agent(agent)
        case _:
            raise Invalid("Give one of these: a provider with its secret, a server's address, or an agent.")
    return tried(trial, is_default=True)


@route("POST", "/models", Level.OWNER)
async def add_model(call: Call) -> Done:
    """Add a `[model.*]` table with a `name` and `keys`. A `secret` becomes its key, under the same name."""
    new = call.body(_NewModel)
    await call.server.configurer(call.actor).add_model(new.name.strip(), new.keys, new.secret)
    return Done(f"Added the model {new.name.strip()}.")


@route("PATCH", "/models/{name}", Level.OWNER)
async def change_model(call: Call, name: str) -> Done:
    """Set `keys` of a `[model.*]` table, or single rates of its `price`; an empty value removes one."""
    await call.server.configurer(call.actor).change_model(name, call.body(_Change).keys)
    return Done(f"Saved the model {name}.")


@route("POST", "/models/{name}/test", Level.OWNER)
async def try_model(call: Call, name: str) -> Done:
    """Send a model one small request, which is charged like any other."""
    return tried(await call.server.connector(call.actor).try_model(name))


@route("DELETE", "/models/{name}", Level.OWNER)
async def remove_model(call: Call, name: str) -> Done:
    """Remove a `[model.*]` table that nothing names, and a key that is its own."""
    return removed("model", name, with_key=await call.server.configurer(call.actor).remove("model", name))


@route("POST", "/channels", Level.OWNER)
async def add_channel(call: Call) -> Done:
    """Add a channel with a `name`. Its Apprise `address` becomes a key of the same name."""
    new = call.body(_NewChannel)
    await call.server.configurer(call.actor).add_channel(new.name.strip(), new.address)
    return Done(f"Added the channel {new.name.strip()}.")


@route("DELETE", "/channels/{name}", Level.OWNER)
async def remove_channel(call: Call, name: str) -> Done:
    """Remove a channel that nothing names, and a key that is its own."""
    with_key = await call.server.configurer(call.actor).remove("channel", name)
    return removed("channel", name, with_key=with_key)


@route("GET", "/templates", Level.OWNER)
async def read_templates(call: Call) -> list[Starter]:
    """The templates that a workflow can start from."""
    return starters()


@route("GET", "/templates/{template}", Level.OWNER)
async def read_template(call: Call, template: str) -> Prefill:
    """A template's keys and a free name, without any cap that the default model could not keep."""
    return await asyncio.to_thread(prefill_of, template, call.engine.catalog.config)
