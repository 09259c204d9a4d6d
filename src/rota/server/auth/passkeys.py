"""Making a passkey with the owner's invitation, and signing in with one."""

import asyncio
import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from rota.core.clock import Clock, Instant
from rota.core.durations import MINUTE
from rota.core.errors import Forbidden, Refused
from rota.server.auth.authenticator import Authenticator, SignIn
from rota.store import devices
from rota.store.database import Store
from rota.store.devices import DeviceKind

CHALLENGE_LASTS = 5 * MINUTE

_ALGORITHMS = (-8, -7, -257)  # EdDSA, ES256 and RS256, as COSE numbers them.


class Signed(Struct):
    """An authenticator's answer to a challenge."""

    challenge: str
    credential: dict[str, Any]


def relying_party(origin: str) -> str:
    host = urlsplit(origin).hostname or ""
    try:
        ip_address(host)
    except ValueError:
        return host
    raise Refused("Browsers make no passkey for an IP address. Put a host name in public_url in [settings].")


class Passkeys:
    """A challenge is signed and not stored, so that strangers who ask for many crowd out nobody's."""

    def __init__(self, store: Store, clock: Clock, authenticator: Authenticator) -> None:
        self._store, self._clock, self._authenticator = store, clock, authenticator
        self._key = secrets.token_bytes(32)
        self._answered: dict[str, Instant] = {}

    def options_to_make(self, origin: str, code: str) -> dict[str, Any]:
        with self._authenticator.redeeming(code, DeviceKind.PASSKEY, uses_it_up=False) as invitation:
            return {
                "challenge": self._challenge(),
                "rp": {"id": relying_party(origin), "name": "Rota"},
                "user": {
                    "id": secrets.token_hex(16),
                    "name": invitation.name,
                    "displayName": invitation.name,
                },
                "pubKeyCredParams": [{"type": "public-key", "alg": each} for each in _ALGORITHMS],
                "authenticatorSelection": {"residentKey": "required", "userVerification": "required"},
            }

    def options_to_use(self, origin: str) -> dict[str, Any]:
        return {"challenge": self._challenge(), "rpId": relying_party(origin), "userVerification": "required"}

    async def register(self, origin: str, code: str, signed: Signed) -> SignIn:
        self.options_to_make(origin, code)  # A stranger cannot make us load the library.
        webauthn = await asyncio.to_thread(import_module, "webauthn")
        with self._authenticator.redeeming(code, DeviceKind.PASSKEY) as invitation:
            with self._verifying(origin, signed) as expected:
                made = webauthn.verify_registration_response(**expected)
            called = webauthn.helpers.bytes_to_base64url(made.credential_id)
            with self._store.transaction() as db:
                if devices.passkey_by_credential(db, called):
                    raise Forbidden("Rota has that passkey already. Sign in with it.")
                key = called, made.credential_public_key, made.sign_count
                passkey = devices.add_passkey(
                    db, invitation.name, relying_party(origin), *key, self._clock.now()
                )
                return self._authenticator.issue(invitation.name, DeviceKind.PASSKEY, passkey)

    async def sign_in(self, origin: str, signed: Signed) -> SignIn:
        called = str(signed.credential.get("id"))
        if devices.passkey_by_credential(self._store.db, called):
            webauthn = await asyncio.to_thread(import_module, "webauthn")
        passkey = devices.passkey_by_credential(self._store.db, called)  # It may have been revoked meanwhile.
        with self._authenticator.attempts.at(called if passkey else None):
            if passkey is None:
                raise Forbidden("Rota does not know that passkey. `rota pair --passkey` makes a new one.")
            with self._verifying(origin, signed) as expected:
                used = webauthn.verify_authentication_response(
                    credential_public_key=passkey.public_key,
                    credential_current_sign_count=passkey.sign_count,
                    **expected,
                )
        with self._store.transaction() as db:
            devices.note_passkey_used(db, passkey.id, used.new_sign_count, self._clock.now())
            return self._authenticator.issue(passkey.name, DeviceKind.PASSKEY, passkey.id)

    def _challenge(self) -> str:
        return self._sealed(f"{self._clock.now() + CHALLENGE_LASTS:.0f}.{secrets.token_hex(16)}")

    def _sealed(self, text: str) -> str:
        return f"{text}.{hmac.digest(self._key, text.encode(), 'sha256').hex()}"

    @contextmanager
    def _verifying(self, origin: str, signed: Signed) -> Iterator[dict[str, Any]]:
        """Gives what the library must check. A challenge that passes is spent."""
        challenge, now = signed.challenge, self._clock.now()
        is_ours = hmac.compare_digest(challenge.encode(), self._sealed(challenge.rpartition(".")[0]).encode())
        if not is_ours or challenge in self._answered or (expires := int(challenge.partition(".")[0])) <= now:
            raise Forbidden("That answer came too late. Try again.")
        try:
            yield {
                "credential": signed.credential,
                "expected_challenge": challenge.encode(),
                "expected_rp_id": relying_party(origin),
                "expected_origin": origin,
                "require_user_verification": True,
            }
        except Exception as error:  # Malformed data raises whatever the library's parsers do.
            raise Forbidden(f"The passkey was not accepted: {str(error)[:200]}") from None
        self._answered = {each: until for each, until in self._answered.items() if until > now}
        self._answered[challenge] = expires
