"""The first run: connect a model or an agent, then choose a template."""

from starlette.responses import Response

from rota.core.actors import Level
from rota.core.providers import PROVIDERS
from rota.server.api.routing import Call
from rota.server.console.rendering import Pages, render
from rota.server.views.settings import settings_view
from rota.server.views.templates import starters

page = Pages()

COMPANIES = {"anthropic": "Anthropic", "openai": "OpenAI", "google": "Google", "openrouter": "OpenRouter"}


@page("GET", "/start", Level.OWNER)
async def start(call: Call) -> Response:
    return render(
        call,
        "start.html",
        settings=settings_view(call.engine.catalog),
        providers=[(name, title, PROVIDERS[name].usual_model) for name, title in COMPANIES.items()],
        starters=starters(),
        is_first=not call.engine.catalog.by_name,
    )
