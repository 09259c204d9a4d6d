"""Routes about the keychain."""

from msgspec import Struct

from rota.config.key_uses import uses_of
from rota.core.actors import Level
from rota.core.values import check_key_name
from rota.secrets.bindings import Binding
from rota.server.api.routing import Call, Routes
from rota.server.views import keys
from rota.server.views.keys import KeyView
from rota.server.views.shapes import Done

route = Routes()


class _NewKey(Struct, forbid_unknown_fields=True):
    name: str
    secret: str
    hosts: list[str] | None = None
    methods: list[str] | None = None
    path: str | None = None
    allow_http: bool = False
    replace: bool | None = None


class _Passphrase(Struct):
    passphrase: str


@route("GET", "/keys", Level.OWNER)
async def read_all(call: Call) -> list[KeyView]:
    """Every key and what it may be used for, without its secret."""
    return keys.key_views(call.engine.catalog)


@route("POST", "/keys", Level.OWNER)
async def add(call: Call) -> Done:
    """Add or replace the key `name`: its `secret`, and `hosts`, `methods`, `path` and `allow_http`."""
    new, catalog = call.body(_NewKey), call.engine.catalog
    check_key_name(new.name)
    await call.engine.reload()  # The table that names it may have been saved a moment ago.
    uses = uses_of(new.name, catalog.config, catalog.equipment.environment)
    replaced = catalog.equipment.keychain.has(new.name)
    binding = catalog.equipment.keychain.bindings().get(new.name)
    # A token that is renewed keeps its grants.
    if not (binding and binding.hosts) or new.hosts or new.methods or new.path or new.allow_http:
        binding = Binding.from_typed(new.hosts or (), new.methods or (), new.path, new.allow_http, uses=uses)
    await catalog.equipment.keychain.add(
        new.name, new.secret, binding, replacing=call.may_replace(new.replace)
    )
    return keys.added(catalog.equipment.keychain, new.name, replaced=replaced)


@route("DELETE", "/keys/{name}", Level.OWNER)
async def remove(call: Call, name: str) -> Done:
    """Remove a key."""
    await call.engine.keychain.remove(name)
    return keys.removed(name)


@route("POST", "/unlock", Level.OWNER)
async def unlock(call: Call) -> Done:
    """Unlock the keychain with its `passphrase`."""
    keychain = call.engine.keychain
    was_locked = keychain.locked
    await keychain.unlock(call.body(_Passphrase).passphrase)
    return keys.unlocked(keychain, was_locked=was_locked)


@route("POST", "/passphrase", Level.OWNER)
async def set_passphrase(call: Call) -> Done:
    """Encrypt the key file with `passphrase`, or stop encrypting it if that is empty."""
    keychain = call.engine.keychain
    await keychain.set_passphrase(call.body(_Passphrase).passphrase)
    return keys.passphrase_changed(keychain)
