"""Showing a notice on this computer's screen."""

import sys

_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")

WAY_OUT = (
    "Allow notifications from Script Editor in System Settings."
    if sys.platform == "darwin"
    else "It needs `notify-send` (from libnotify), and a daemon started from a desktop or at login."
)


def showing(title: str, text: str) -> list[str]:
    """The command. The words are its arguments, and never part of a script."""
    if sys.platform == "darwin":
        return ["osascript", *(part for line in _SCRIPT for part in ("-e", line)), "--", title, text]
    return ["notify-send", "--app-name=Rota", "--", title, text]
