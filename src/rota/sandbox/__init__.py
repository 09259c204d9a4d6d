"""Where a command may reach, and what happens to the protected paths that it makes. All of it blocks."""

from rota.sandbox.enclosing import enclose, trouble

__all__ = ["enclose", "trouble"]
