"""Encryption under a passphrase. Everything here is slow, on purpose or to import: call it off the loop."""

import os
import unicodedata
from typing import NamedTuple, Self

from msgspec import Struct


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
