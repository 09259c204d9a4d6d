"""Showing what an agent wrote, so that nothing in it is hidden and none of it can pass for Rota's own."""

import sys
from collections.abc import Iterator

from rota.cli.output import has_colour, paint, terminal_width
from rota.cli.tables import width_of
from rota.core.ansi import diff_style
from rota.core.text import count, exact

_BAR = "│ "
_FOLD = "↳ "  # Told from a new line, which in a shell begins another command.
_NARROWEST = 10


def print_quoted(text: str, *, indent: int, is_diff: bool = False, most: int | None = None) -> None:
    """Every row begins with a mark. Long lines are folded here, as the terminal would leave the mark out."""
    colour, lines = has_colour(sys.stdout), _lines(text)
    margin, grey, columns = " " * indent, "grey" if colour else "", terminal_width()
    room = max(columns - indent - len(_BAR), _NARROWEST) if columns else sys.maxsize
    for line in lines[:most]:
        style = diff_style(line) if is_diff and colour else ""
        for number, row in enumerate(_folded(exact(line).expandtabs(4), room)):
            print(margin + paint(_FOLD if number else _BAR, grey) + paint(row, style))
    if most is not None and len(lines) > most:
        print(margin + paint(f"({count(len(lines) - most, 'more line')})", grey))


def print_patch(patch: str) -> None:
    """A pipe gets it unchanged, for `git apply`."""
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode())
    elif patch:
        colour = has_colour(sys.stdout)
        print("\n".join(paint(exact(line), diff_style(line) if colour else "") for line in _lines(patch)))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _folded(line: str, room: int) -> Iterator[str]:
    start = used = 0
    if width_of(line) > room:
        for at, width in enumerate(map(width_of, line)):
            if used + width > room:
                yield line[start:at]
                start, used = at, 0
            used += width
    yield line[start:]
