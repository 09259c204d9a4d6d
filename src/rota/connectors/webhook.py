"""Items that are pushed to Rota. Only the body is signed, so nothing in an item comes from a header."""

import hmac
from collections.abc import Mapping
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import unquote_plus

from rota.connectors.connector import Connector, Credential, key_field
from rota.connectors.objects import as_words, decode_object
from rota.connectors.source import FetchedItem, Item, Listing, Source, SourceContext
from rota.core.errors import Invalid
from rota.core.nesting import TooDeep
from rota.core.protocol.entries import Attachment

SIGNATURE_HEADERS = ("x-hub-signature-256", "x-gitea-signature")


class Webhook(Connector, frozen=True, tag="webhook"):
    """Signed requests to /hooks/NAME."""

    is_pushed = True

    key: Annotated[str, key_field("The name of the signing secret, from `rota key add`.", '"hook"')]

    def open(self, context: SourceContext) -> Source[Any]:
        return WebhookSource(self, context)

    def describe(self) -> str:
        return "webhook deliveries"

    @property
    def credential(self) -> Credential:
        return Credential(self.key, f"There is no signing secret called {self.key} yet.")

    def fetched_for_command(self, item: Item) -> FetchedItem:
        """In ROTA_EVENT, its fields share names with Rota's."""
        return FetchedItem(item, (), files={"body": item.body.encode()})


class WebhookSource(Source[Webhook]):
    async def check(self, cursor: dict[str, Any] | None) -> Listing:
        return Listing([], {})

    async def read(self, item: Item, *, check_out: bool) -> FetchedItem:
        return FetchedItem(item, (Attachment(item.title, item.body),))


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    expected = hmac.digest(secret.encode(), body, "sha256").hex().encode()
    offered = (headers.get(name, "").lower().removeprefix("sha256=") for name in SIGNATURE_HEADERS)
    return any(hmac.compare_digest(each.encode(), expected) for each in offered)


def delivered(body: bytes) -> Item:
    """Its id is the body's digest, so a replay is the same item whatever delivery id it claims."""
    text = body.decode("utf-8-sig", errors="replace")
    if text.startswith("payload="):  # A forge's form encoding, which is GitHub's default.
        text = unquote_plus(text.removeprefix("payload="))
    try:
        fields = decode_object(text)
    except TooDeep as error:  # Taken as plain text, it would slip past an "is not" filter.
        raise TooDeep(f"The delivery {error}") from None
    except Invalid:  # Any other text is an item with no fields.
        fields = {}
    digest = sha256(body).hexdigest()[:32]
    return Item(
        digest, title=as_words(fields.get("title")) or f"Delivery {digest[:8]}", fields=fields, body=text
    )
