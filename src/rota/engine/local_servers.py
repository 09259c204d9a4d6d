"""Asking an OpenAI-compatible server which model it serves."""

from typing import Any
from urllib.parse import urldefrag, urlsplit

from msgspec import MsgspecError, Struct, json

from rota.core.errors import Invalid
from rota.core.text import listed, one_line
from rota.core.values import check_url
from rota.core.web import web_client


class _Model(Struct):
    id: str


class _Listing(Struct):
    data: list[_Model]


async def served_model(address: str) -> dict[str, Any]:
    """The keys of a `[model.*]` table. `URL#NAME` chooses among several models."""
    check_url(address)
    url, chosen = urldefrag(address)
    base_url = url.rstrip("/") + ("" if urlsplit(url).path.strip("/") else "/v1")
    names = [chosen] if chosen else await _models_at(base_url)
    if len(names) != 1:
        served = one_line(listed(names), 400) or "no model"
        raise Invalid(f"The server at {base_url} serves {served}. Name one, as in {base_url}#NAME.")
    return {"api": "openai-chat", "base_url": base_url, "name": names[0]}


async def _models_at(base_url: str) -> list[str]:
    async with await web_client(timeout=10) as client:
        import httpx2

        try:
            response = (await client.get(f"{base_url}/models")).raise_for_status()
            return [model.id for model in json.decode(response.content, type=_Listing).data]
        except (httpx2.HTTPError, MsgspecError) as error:
            raise Invalid(
                f"{base_url}/models did not list any model: {one_line(str(error))}. "
                "Start the server, or correct the address."
            ) from None
