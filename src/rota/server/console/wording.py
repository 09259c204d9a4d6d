"""The daemon's words, for someone who has buttons rather than a terminal."""

from markupsafe import Markup

from rota.core.text import printable
from rota.server.views.hints import parse_hint, split_code

# By a hint's command, what the console offers in its place.
CONTROLS = {
    "trigger": "Run now",
    "resume": "Resume",
    "start": "Start",
    "restart": "Restart",
    "stop": "Stop",
    "test": "Test the trigger",
    "poll": "Check now",
    "diff": "Changes",
    "logs": "History",
    "needs": "Needs you",
    "jobs": "Workflows",
    "tasks": "Tasks",
    "runs": "Runs",
    "services": "Services",
    "discard": "Discard",
    "outbox discard": "Discard",
    "outbox post": "Post",
    "key add": "Settings → Keys",
    "key list": "Settings → Keys",
    "unlock": "Settings → Unlock",
    "devices": "Settings → Devices",
    "startup on": "Settings → Start at login",
}


def words(text: str) -> Markup:
    """What is between backticks is code, unless it is a command with a control of its own."""
    parts = split_code(printable(text))
    return Markup().join(_quoted(part) if place % 2 else part for place, part in enumerate(parts))


def _quoted(text: str) -> Markup:
    hint = parse_hint(text)
    # A button takes no options, but a subcommand's form does. dom.js has the same rule.
    if hint and hint.command in CONTROLS and (" " in hint.command or len(hint.arguments) < 2):
        return Markup("<b>{}</b>").format(CONTROLS[hint.command])
    return Markup("<code>{}</code>").format(text)
