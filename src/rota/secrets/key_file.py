"""The private file that names the keys, and holds their secrets or says where they are."""

from pathlib import Path

import msgspec
from msgspec import Struct

from rota.core.durable import sync
from rota.core.errors import Refused
from rota.core.paths import open_privately
from rota.secrets.bindings import Binding
from rota.secrets.oauth import Login
from rota.secrets.sealing import Sealed


class Key(Struct, frozen=True, omit_defaults=True):
    binding: Binding
    secret: str
    login: Login | None = None  # With one, `secret` is an access token that soon expires.

    @property
    def secrets(self) -> list[str]:
        return [self.secret, *([self.login.refresh_token, self.login.client_secret] if self.login else [])]

    def __repr__(self) -> str:
        return f"Key({self.binding})"


class KeyFile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Only the binding that is stored with a secret is obeyed. `listing` is a copy, to show while locked."""

    listing: dict[str, Binding] = {}
    plain: dict[str, Key] = {}
    sealed: Sealed | None = None
    keyring_item: str | None = None


def read(path: Path) -> KeyFile:
    try:
        return msgspec.json.decode(path.read_bytes(), type=KeyFile)
    except FileNotFoundError:
        return KeyFile()
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise Refused(
            f"{path} cannot be read ({error}). Put back a good copy, or move it away to start with no keys. "
            "Then use `rota unlock`."
        ) from None


def write(path: Path, file: KeyFile) -> None:
    draft = path.with_suffix(".new")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=open_privately) as opened:
            opened.write(msgspec.json.format(msgspec.json.encode(file)))
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}. Check the disk's free space.") from None
