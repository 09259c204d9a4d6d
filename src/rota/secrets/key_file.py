"""The private file that names the keys, and its encryption under a passphrase."""

import os
import unicodedata
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from msgspec import Struct

from rota.core.errors import Refused
from rota.core.paths import open_privately, sync
from rota.secrets.bindings import Binding
from rota.secrets.oauth import Login


class Sealed(Struct, frozen=True):
    salt: bytes
    nonce: bytes
    data: bytes


class Seal(NamedTuple):
    """AES-256-GCM, under a key from scrypt."""

    salt: bytes
    key: bytes

    @classmethod
    def derive(cls, passphrase: str, salt: bytes | None = None) -> Self:
        from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

        salt = salt or os.urandom(16)
        # Keyboards differ in how they spell an accented letter.
        typed = unicodedata.normalize("NFKC", passphrase).encode()
        return cls(salt, Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))

    def close(self, plain: bytes) -> Sealed:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = os.urandom(12)
        return Sealed(self.salt, nonce, AESGCM(self.key).encrypt(nonce, plain, None))

    def open(self, sealed: Sealed) -> bytes | None:
        """None when the passphrase is another, or the data was changed."""
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            return AESGCM(self.key).decrypt(sealed.nonce, sealed.data, None)
        except (InvalidTag, ValueError):
            return None


class Secret(Struct, frozen=True, omit_defaults=True):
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
    plain: dict[str, Secret] = {}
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
