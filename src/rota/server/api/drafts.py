"""Routes that look at a workflow before it is saved."""

from rota.config.drafts import SOURCING, Draft, Review
from rota.core.actors import Level
from rota.core.errors import Invalid
from rota.engine.sources.listing import try_sources
from rota.server.api.routing import Call, Routes
from rota.server.views.events import trial_views
from rota.server.views.previews import Preview, preview, unsaved
from rota.server.views.shapes import TrialView

route = Routes()


@route("POST", "/drafts/preview", Level.OWNER)
async def preview_draft(call: Call) -> Preview:
    """Check a draft's `keys` and `name` as saving would, and say what it would do. Nothing is written."""
    return await preview(call.views, call.body(Draft))


@route("POST", "/drafts/test", Level.OWNER)
async def test_draft(call: Call) -> list[TrialView]:
    """List what a draft's sources hold, and what passes its filters. No model is asked, nothing recorded."""
    engine, catalog = call.engine, call.engine.catalog
    defined = Review(engine.paths, catalog.config, catalog.zone, call.body(Draft)).part(SOURCING)
    if not defined.workflow.sources:
        raise Invalid("It has no source to test. Give it watch or gather.")
    return trial_views(call.views.catalog, await try_sources(engine.sources, unsaved(defined)))
