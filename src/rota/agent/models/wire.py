"""The HTTP client under every SDK, which keeps a long turn's rounds as quick as its first.

The libraries convert a whole conversation for each request, at up to a millisecond for every earlier round.
So after a turn's first request they are given only a placeholder and what is new, and the bytes already sent
take the placeholder's place on the way out.
"""

from typing import Any

import httpx2
from msgspec import Raw, json
from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from rota.agent.models.window import Window
from rota.core.protocol.spec import ModelSpec

_CONNECT_TIMEOUT = 15
_PLACEHOLDER = "rota-conversation-so-far"
_LISTS = {
    "anthropic": "messages",
    "openai-chat": "messages",
    "openai-responses": "input",
    "google": "contents",
}


class Wire(httpx2.AsyncClient):
    def __init__(self, spec: ModelSpec) -> None:
        # A request on a kept connection that the server has just closed looks like one that may be charged.
        super().__init__(limits=httpx2.Limits(max_keepalive_connections=0))
        self._silence = httpx2.Timeout(spec.request_timeout or None, connect=_CONNECT_TIMEOUT)
        self._list = _LISTS[spec.api]
        self._known: list[ModelMessage] = []  # What the server has answered, and its bytes.
        self._known_items = b""
        self._sent_items = b""
        self._spent = False

    def begin(self, window: Window) -> list[ModelMessage]:
        """Allow one request, and say what to give the library for it."""
        self._spent = False
        known = len(self._known)
        # A library would merge the placeholder with a request that came straight after it.
        apart = not any(isinstance(message, ModelRequest) for message in window.messages[known : known + 1])
        if known and apart and window.messages[:known] == self._known:
            return [ModelRequest([UserPromptPart(_PLACEHOLDER)]), *window.messages[known:]]
        self._known, self._known_items = [], b""
        return window.messages

    def remember(self, window: Window) -> None:
        """The latest request, which was for this window, has been answered."""
        self._known, self._known_items = list(window.messages), self._sent_items

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self._spent:  # Google's SDK resumes a broken reply by itself, which no reservation would cover.
            raise httpx2.ReadError("The reply was left unfinished.", request=request)
        body = json.decode(request.content, type=dict[str, Raw])
        items: list[Any] = json.decode(body[self._list], type=list[Raw])
        if self._known:
            place = next(index for index, item in enumerate(items) if _PLACEHOLDER.encode() in bytes(item))
            items[: place + 1] = [self._known_items]
        self._sent_items = b",".join(items)
        body[self._list] = Raw(b"[%b]" % self._sent_items)
        del request.headers["Content-Length"]
        whole = httpx2.Request(
            request.method,
            request.url,
            headers=request.headers,
            content=json.encode(body),
            # Set here, where no SDK can override it or pass it on as a deadline for the whole reply.
            extensions={"timeout": self._silence.as_dict()},
        )
        # A redirect could carry the key to another host.
        response = await super().send(whole, stream=options.get("stream", False), follow_redirects=False)
        self._spent = response.is_success
        return response
