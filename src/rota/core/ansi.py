"""Finding the ANSI escape codes in outside text, and the colours of a diff."""

import codecs
import re
from collections.abc import Iterable, Iterator

from rota.core.text import printable

_START = r"\x1b\[[0-9;:]{0,64}"
_OSC = r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # A title or a link.
# A colour, or an erasure within the line. With \r, that is all that a progress bar needs.
LINE_CODE = rf"{_START}[mK]"
ANY_CODE = rf"{_OSC}|\x1b(?:\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])"
# The usual cursor moves, modes, titles and links. Spelt out, they would only be clutter.
SCREEN_CODE = rf"{_OSC}|\x1b(?:\[[0-?]*[@-ln-~]|\(B|[=>78])"
CONTROL_EXCEPT_STYLE = rf"{_OSC}|(?!{_START}m)[\x00-\x1f\x7f-\x9f]"
_HARMLESS = rf"({LINE_CODE}|\r)"
_UNFINISHED = rf"(?:{_START}|\x1b)\Z"
_DIFF_STYLES = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "blue", "+": "green", "-": "red"}


def sanitized(pieces: Iterable[bytes], *, colour: bool) -> Iterator[str]:
    held = ""
    for text in codecs.iterdecode(pieces, "utf-8", errors="replace"):
        text = held + text
        cut = found.start() if (found := re.search(_UNFINISHED, text)) else len(text)
        parts, held = re.split(_HARMLESS, text[:cut]), text[cut:]
        parts[::2] = map(printable, parts[::2])
        if not colour:
            parts[1::2] = ("" if part.endswith("m") else part for part in parts[1::2])
        yield "".join(parts)
    yield printable(held)


def diff_style(line: str) -> str:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")
