"""A client for each API, importing only its own SDK, with the SDK's retries off."""

from typing import TYPE_CHECKING

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from rota.core.protocol.spec import ModelSpec

if TYPE_CHECKING:
    from pydantic_ai.models.anthropic import AnthropicModelSettings

_NO_KEY = "none"  # The SDKs insist on one, and would otherwise go looking.


def connect(spec: ModelSpec, http: httpx2.AsyncClient) -> Model:
    by_api = {"anthropic": _anthropic, "google": _google, "openai-chat": _openai, "openai-responses": _openai}
    return by_api[spec.api](spec, spec.key or _NO_KEY, http)


def settings(spec: ModelSpec, max_tokens: int) -> ModelSettings:
    if spec.api != "anthropic":
        return {"max_tokens": max_tokens}
    cached: AnthropicModelSettings = {
        "max_tokens": max_tokens,
        # The tools and the system prompt are all that a run shares with the one before a handover.
        "anthropic_cache_instructions": True,
        # The rest is asked for beside the messages. A marker among them would move with each request.
        "extra_body": {"cache_control": {"type": "ephemeral"}},
    }
    return cached


def _anthropic(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=key, base_url=spec.base_url, http_client=http, max_retries=0)
    return AnthropicModel(spec.name, provider=AnthropicProvider(anthropic_client=client))


def _google(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(base_url=spec.base_url, api_version="v1beta", httpx_async_client=http)
    client = Client(vertexai=False, api_key=key, http_options=options)
    return GoogleModel(spec.name, provider=GoogleProvider(client=client))


def _openai(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=key, base_url=spec.base_url, http_client=http, max_retries=0)
    provider = OpenAIProvider(openai_client=client)
    if spec.api == "openai-responses":
        return OpenAIResponsesModel(spec.name, provider=provider)
    # Many compatible servers know only the older `max_tokens`, and would ignore the allowance.
    is_openai = client.base_url.host.endswith((".openai.com", ".azure.com"))
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=is_openai,
        openai_chat_streaming_requires_finish_reason=True,
    )
    return OpenAIChatModel(spec.name, provider=provider, profile=profile)
