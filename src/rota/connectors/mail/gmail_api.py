"""Requests to Gmail, the shapes of its answers, and its refusals in plain words."""

import asyncio
from base64 import urlsafe_b64decode
from collections.abc import AsyncIterator
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx2
from msgspec import MsgspecError, Struct, json

from rota.connectors.mail.bodies import NEWEST
from rota.connectors.mail.connector import Gmail
from rota.connectors.source import Throttled, UnknownResult
from rota.core.errors import Forbidden, NotFound, Refused, RotaError
from rota.core.text import one_line
from rota.secrets.google import DRAFTING, MAILBOX, READING, GoogleScopes
from rota.secrets.keychain import Keychain
from rota.secrets.sending import send

T = TypeVar("T")

PAGE = 500


class _Shape(Struct, rename="camel"):
    pass


class _Header(_Shape):
    name: str
    value: str = ""


class _Payload(_Shape):
    headers: list[_Header] = []


class GmailMessage(_Shape):
    id: str
    thread_id: str = ""
    label_ids: list[str] = []
    snippet: str = ""
    size_estimate: int = 0
    payload: _Payload | None = None
    raw: str = ""

    @property
    def lines(self) -> list[tuple[str, str]]:
        return [(each.name, each.value) for each in self.payload.headers] if self.payload else []

    @property
    def content(self) -> bytes:
        return urlsafe_b64decode(self.raw + "==")


class _Added(_Shape):
    message: GmailMessage


class _Change(_Shape):
    messages_added: list[_Added] = []


class Page(_Shape):
    """Of messages, of a thread's messages, or of the mailbox's history."""

    messages: list[GmailMessage] = []
    history: list[_Change] = []
    next_page_token: str = ""


class Profile(_Shape):
    email_address: str
    history_id: str


class _Label(_Shape):
    id: str
    name: str


class Labels(_Shape):
    labels: list[_Label] = []


class GmailDraft(_Shape):
    id: str


class Gone(NotFound):
    """Gmail has no such thing, as against a key that is not found."""


class GmailApi:
    def __init__(self, table: Gmail, keychain: Keychain) -> None:
        self._table, self._keychain = table, keychain

    async def get(self, path: str, shape: type[T], **query: Any) -> T:
        return await self._call(READING, f"{path}?{urlencode(query, doseq=True)}".rstrip("?"), shape)

    async def pages(self, path: str, **query: Any) -> AsyncIterator[Page]:
        tokens = {""}
        while True:
            page = await self.get(path, Page, maxResults=PAGE, **query)
            yield page
            if page.next_page_token in tokens:
                return
            tokens.add(page.next_page_token)
            query["pageToken"] = page.next_page_token

    async def save_draft(self, raw: str, thread: str) -> None:
        await self._call(
            DRAFTING, "drafts", GmailDraft, json.encode({"message": {"raw": raw, "threadId": thread}})
        )

    def require(self, grant: GoogleScopes) -> str:
        key = grant.key(self._table.key)
        if not (self._keychain.has(key) or self._keychain.locked):
            raise Forbidden(f"Rota may not {grant.purpose} yet. Run `{grant.command(self._table.key)}`.")
        return key

    async def _call(self, grant: GoogleScopes, path: str, shape: type[T], body: bytes | None = None) -> T:
        unsure = UnknownResult if body else Refused
        try:
            response = await self._send(grant, path, body)
            if response.status_code == 401 and self._keychain.login(key := self.require(grant)):
                self._keychain.expire(key)
                response = await self._send(grant, path, body)
        except httpx2.HTTPError as error:
            kind = Refused if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else unsure
            raise kind(f"Gmail did not answer ({one_line(str(error)) or type(error).__name__}).") from None
        if response.is_server_error:
            raise unsure(f"Gmail is in trouble ({response.status_code}). Try again later.")
        if not response.is_success:
            raise self._refusal(grant, response)
        try:
            return await asyncio.to_thread(json.decode, response.content or b"{}", type=shape)
        except (MsgspecError, UnicodeError) as error:
            raise unsure(f"{self._table.url} does not answer as Gmail does ({error}).") from None

    async def _send(self, grant: GoogleScopes, path: str, body: bytes | None) -> httpx2.Response:
        return await send(
            self._keychain,
            self.require(grant),
            grant.method,
            f"{self._table.url.rstrip('/')}{MAILBOX}/{path}",
            headers={"Content-Type": "application/json"} if body else None,
            content=body,
            most=NEWEST.bytes * 3 // 2,  # A whole mail comes in base64.
        )

    def _refusal(self, grant: GoogleScopes, response: httpx2.Response) -> RotaError:
        status = response.status_code
        try:
            said = one_line(str(response.json()["error"]["message"]), 400)
        except (ValueError, LookupError, TypeError):
            said = response.reason_phrase
        if status == 429 or (status == 403 and "LimitExceeded" in response.text):
            wait = response.headers.get("retry-after", "")
            return Throttled(f"Gmail asks Rota to slow down: {said}", float(wait) if wait.isdecimal() else 60)
        if status in (401, 403):
            again = grant.command(self._table.key)
            return Forbidden(f"Gmail does not let Rota {grant.purpose} ({said}). Run `{again}`.")
        if status == 404:
            return Gone("Gmail no longer has that mail, or the key is for another account.")
        return Refused(f"Gmail answered {status}: {said}")
