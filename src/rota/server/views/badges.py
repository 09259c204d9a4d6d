"""The one table that gives every state its label, symbol and colour."""

from rota.server.views.shapes import Badge, Colour

_LOOKS: dict[str, tuple[str, Colour]] = {
    "queued": ("…", "blue"),
    "running": ("▶", "blue"),
    "waiting": ("?", "yellow"),
    "success": ("✓", "green"),
    "failed": ("✗", "red"),
    "timed_out": ("✗", "red"),
    "limited": ("■", "yellow"),
    "blocked": ("■", "yellow"),
    "skipped": ("»", "grey"),
    "missed": ("○", "yellow"),
    "replaced": ("»", "grey"),
    "cancelled": ("⊘", "grey"),
    "interrupted": ("!", "yellow"),
    "scheduled": ("◷", "green"),
    "watching": ("◉", "green"),
    "manual": ("◇", "grey"),
    "paused": ("‖", "yellow"),
    "held": ("‖", "yellow"),
    "completed": ("✓", "grey"),
    "invalid": ("✗", "red"),
    "restarting": ("↻", "yellow"),
    "flapping": ("↯", "red"),
    "stopping": ("…", "grey"),
    "stopped": ("■", "grey"),
    "exited": ("✓", "grey"),
    "idle": ("·", "grey"),
}

BADGES = {state: Badge(state.replace("_", " "), *look) for state, look in _LOOKS.items()}
