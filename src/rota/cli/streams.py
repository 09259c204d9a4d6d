"""A run's output. A pipe gets its very bytes, and a terminal only what cannot take it over."""

import sys
from collections.abc import Iterable

from rota.cli.output import has_colour
from rota.core.ansi import sanitized


def print_stream(pieces: Iterable[bytes]) -> None:
    sys.stdout.flush()
    if not sys.stdout.isatty():
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
        return
    colour, last = has_colour(sys.stdout), "\n"
    try:
        for text in sanitized(pieces, colour=colour):
            print(text, end="", flush=True)
            last = text or last
    finally:
        print("\x1b[0m" if colour else "", end="" if last.endswith("\n") else "\n", flush=True)
