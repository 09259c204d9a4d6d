"""Keys as clients show them. No answer holds a secret."""

from msgspec import Struct

from rota.config.key_uses import users_of_keys
from rota.core.text import listed, some
from rota.engine.catalog import Catalog
from rota.secrets.bindings import Binding
from rota.secrets.keychain import Keychain
from rota.server.views.shapes import Done


class KeyView(Struct):
    name: str
    hosts: tuple[str, ...]
    methods: tuple[str, ...]
    path: str | None
    allow_http: bool
    words: str
    use_words: str  # What names it, if anything does.


def key_views(catalog: Catalog) -> list[KeyView]:
    uses = {name: f"Used by {some(users)}." for name, users in users_of_keys(catalog.config).items()}
    return [
        KeyView(name, each.hosts, each.methods, each.path, each.allow_http, _reach(each), uses.get(name, ""))
        for name, each in sorted(catalog.resolver.keychain.bindings().items())
    ]


def added(keychain: Keychain, name: str, *, replaced: bool) -> Done:
    verb = "Replaced" if replaced else "Added"
    return Done(f"{verb} the key {name}: {_reach(keychain.bindings()[name])}. {say_kept(keychain)}")


def removed(name: str) -> Done:
    return Done(f"Removed the key {name}. It stays valid until you revoke it where it was issued.")


def unlocked(keychain: Keychain, *, was_locked: bool) -> Done:
    if not was_locked:
        return Done("The keychain is not locked.")
    if keychain.was_edited:
        return Done(
            f"Unlocked the keychain. Someone had edited the names or bindings in {keychain.path}; "
            "those that the keys were added with are back."
        )
    return Done("Unlocked the keychain, until the daemon stops.")


def passphrase_changed(keychain: Keychain) -> Done:
    if keychain.home == "encrypted file":
        return Done("The passphrase is set. Give it with `rota unlock` each time the daemon starts.")
    return Done("There is no passphrase now." + (f" {say_kept(keychain)}" if keychain.bindings() else ""))


def _reach(binding: Binding) -> str:
    if not binding.hosts:
        return "sent to no web host"
    under = f", {'only at' if binding.exact else 'under'} {binding.path}" if binding.path else ""
    clear = ", even over plain HTTP" if binding.allow_http else ""
    return f"{listed(binding.methods)} to {listed(binding.hosts)}{under}{clear}"


def say_kept(keychain: Keychain) -> str:
    return {
        "keyring": "Secrets are kept in the system keyring.",
        "encrypted file": f"Secrets are kept encrypted in {keychain.path}.",
        "file": f"Secrets are kept unencrypted in {keychain.path}, which only you can read.",
    }[keychain.home]
