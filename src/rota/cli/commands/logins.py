"""Signing in through a browser."""

from argparse import Namespace
from typing import Any

from rota.cli.command import JSON, argument, command
from rota.cli.output import report, warn
from rota.cli.prompting import confirm_replacing, read_secret
from rota.client.api import Client


@command(
    argument("name", nargs="?", default="", metavar="NAME", help="The key that a gmail source names."),
    argument("--scopes", default="", help="gmail.readonly (the default), gmail.compose for drafts, or both."),
    argument("--client-id", default="", metavar="ID", help="Your OAuth client. Needed only the first time."),
    argument("--no-browser", action="store_true", help="Print the page's address, and open nothing."),
    argument("--replace", action="store_true", help="Replace an earlier sign-in or key without asking."),
    JSON,
    examples=(
        "rota key login --client-id 1234-abcd.apps.googleusercontent.com",
        "rota key login --scopes gmail.compose",
    ),
)
def key_login(args: Namespace) -> None:
    """Sign in to Gmail, to read mail or to save drafts.

    Each needs a yes of its own in the browser. With --client-id, the client's secret is read from a hidden
    prompt, or from standard input.
    """
    from rota.cli.redirects import RedirectCatcher

    client = Client()
    with RedirectCatcher() as catcher:
        scopes = args.scopes.replace(",", " ").split()
        begun = client.post(
            "logins", name=args.name, scopes=scopes, client_id=args.client_id, redirect_uri=catcher.url
        )
        for key in [] if args.replace else begun["replaces"]:
            confirm_replacing(f"There is already a key called {key}, which signing in would overwrite.")
        client_secret = read_secret("The OAuth client's secret") if begun["needs_secret"] else ""
        for consent in begun["consents"]:
            _show(consent, in_browser=not args.no_browser)
            done = client.post(
                "logins",
                "finish",
                name=begun["name"],
                scope=consent["scope"],
                client_id=begun["client_id"],
                client_secret=client_secret,
                code=catcher.code_for(consent["state"]),
                verifier=consent["verifier"],
                redirect_uri=catcher.url,
                replace=args.replace or bool(begun["replaces"]),
            )
            report(args, done)


def _show(consent: Any, *, in_browser: bool) -> None:
    from rota.cli.browser import open_in_browser

    warn(f"To let Rota {consent['purpose']}, open:\n\n{consent['url']}\n")
    warn("If the browser is on another computer, paste here the address at which it ends up.")
    if in_browser:
        open_in_browser(consent["url"])
