"""Routes for signing in to Gmail. The client opens the page and catches its code, but sees no token."""

from msgspec import Struct

from rota.config.key_uses import sources_of
from rota.connectors.mail.connector import Gmail
from rota.core.actors import Level
from rota.core.errors import Forbidden, Invalid
from rota.core.text import listed
from rota.core.values import check_key_name
from rota.engine.catalog import Catalog
from rota.secrets import google, oauth
from rota.server.api.routing import Call, Routes
from rota.server.views import keys
from rota.server.views.shapes import Done

route = Routes()


class _Wish(Struct, forbid_unknown_fields=True):
    redirect_uri: str
    name: str = ""
    scopes: list[str] = []
    client_id: str = ""


class Begun(Struct):
    name: str
    client_id: str
    needs_secret: bool
    consents: list[google.Consent]
    replaces: list[str]  # The keys that finishing would replace.


class _Answer(Struct, forbid_unknown_fields=True):
    redirect_uri: str
    name: str
    scope: str
    client_id: str
    code: str
    verifier: str
    client_secret: str = ""
    replace: bool | None = None


@route("POST", "/logins", Level.OWNER)
async def begin(call: Call) -> Begun:
    """Begin a Gmail sign-in that returns to `redirect_uri`; optionally `name`, `scopes`, `client_id`."""
    wish, catalog = call.body(_Wish), call.engine.catalog
    await call.engine.reload()  # The table that names it may have been saved a moment ago.
    name = wish.name or _only_key(catalog)
    grants = dict.fromkeys(map(google.grant_for, wish.scopes)) or [google.READING]
    api, earlier = _api_for(name, catalog), _earlier_login(name, catalog)
    client_id = wish.client_id.strip() or (earlier and earlier.client_id)
    if not client_id:
        raise Invalid(
            "Signing in needs an OAuth client of your own. In the Google Cloud console, enable the Gmail API "
            f"and create a client of the type Desktop app. Then run `rota key login {name} --client-id ID`."
        )
    consents = [google.consent(api, grant, client_id, wish.redirect_uri) for grant in grants]
    in_use = [grant.key(name) for grant in grants if catalog.equipment.keychain.has(grant.key(name))]
    return Begun(name, client_id, bool(wish.client_id), consents, in_use)


@route("POST", "/logins/finish", Level.OWNER)
async def finish(call: Call) -> Done:
    """Redeem a `code`, with `verifier`, `redirect_uri`, `name`, `scope`, `client_id`, `client_secret`."""
    answer, catalog = call.body(_Answer), call.engine.catalog
    name, grant = answer.name, google.grant_for(answer.scope)
    api, earlier = _api_for(name, catalog), _earlier_login(name, catalog)
    client_secret = answer.client_secret.strip() or (earlier.client_secret if earlier else "")
    login = oauth.Login(google.token_url(api), answer.client_id, client_secret, grant.command(name))
    tokens = await oauth.redeem(login, answer.code, answer.verifier, answer.redirect_uri)
    if grant.scope_url not in tokens.scope.split() or not tokens.refresh_token:
        raise Forbidden(
            f"Google did not let Rota {grant.purpose}. Run `{login.command}` again, and tick that box."
        )
    login, key = tokens.renewing(login, call.engine.clock.now()), grant.key(name)
    replaced = catalog.equipment.keychain.has(key)
    await catalog.equipment.keychain.add(
        key, tokens.access_token, grant.binding(api), login, replacing=call.may_replace(answer.replace)
    )
    return keys.added(catalog.equipment.keychain, key, replaced=replaced)


def _mailboxes(catalog: Catalog) -> list[Gmail]:
    return [table for table in sources_of(catalog.config) if isinstance(table, Gmail)]


def _only_key(catalog: Catalog) -> str:
    names = sorted({table.key for table in _mailboxes(catalog)}) or ["gmail"]
    if len(names) > 1:
        raise Invalid(f"Say which key to sign in with: {listed(names, 'or')}.")
    return names[0]


def _api_for(name: str, catalog: Catalog) -> str:
    check_key_name(name)
    api = next((table.url.rstrip("/") for table in _mailboxes(catalog) if table.key == name), google.API)
    google.READING.binding(api)  # Refuses plain HTTP, before any secret is sent.
    return api


def _earlier_login(name: str, catalog: Catalog) -> oauth.Login | None:
    """Its OAuth client need not be typed again."""
    logins = (catalog.equipment.keychain.login(grant.key(name)) for grant in google.GRANTS)
    token_url = google.token_url(_api_for(name, catalog))
    return next((login for login in logins if login and login.token_url == token_url), None)
