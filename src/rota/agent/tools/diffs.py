"""A change to a file, as a person reads it."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

from rota.agent.secrets import Secrets
from rota.core.text import count

_LONGEST = 200_000
_LARGEST_COMPARED = 5_000_000  # Bytes. As lines, a file takes ten times its size in memory.
_MOST_COMPARED = 25_000_000  # Pairs of lines. Matching takes quadratic time.


def diff(name: str, old: bytes | None, new: bytes, secrets: Secrets) -> str:
    """Both sides are redacted first, because a hunk could hold part of a key and nothing to know it by."""
    head = f"--- {'/dev/null' if old is None else f'a/{name}'}\n+++ b/{name}\n"
    if max(len(old or b""), len(new)) > _LARGEST_COMPARED:
        return f"{secrets.hide(head)}[Too large to show: {count(len(new), 'byte')} in all.]\n"
    sides = [side.decode(errors="replace") for side in (old or b"", new)]
    before, after = map(_lines, map(secrets.redactor.for_approval(keys_in=sides[0]).text, sides))
    return clipped(secrets.hide(head) + _hunks(before, after))


def clipped(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_LONGEST]}\n[Too long to show whole: {count(len(text) - _LONGEST, 'more character')}.]\n"


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)


class _Matcher(SequenceMatcher[str]):
    """Compares only what lies between the common beginning and the common end."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old, self._new = old, new

    def get_opcodes(self) -> list[Any]:
        head = _alike(self._old, self._new)
        tail = _alike(self._old[head:][::-1], self._new[head:][::-1])
        old_end, new_end = len(self._old) - tail, len(self._new) - tail
        old, new = self._old[head:old_end], self._new[head:new_end]
        middle = (
            SequenceMatcher(None, old, new).get_opcodes()
            if len(old) * len(new) <= _MOST_COMPARED
            else [("replace", 0, len(old), 0, len(new))]
        )
        return [
            ("equal", 0, head, 0, head),
            *((kind, *(head + line for line in lines)) for kind, *lines in middle),
            ("equal", old_end, len(self._old), new_end, len(self._new)),
        ]


def _hunks(old: list[str], new: list[str]) -> str:
    shown = []
    for group in _Matcher(old, new).get_grouped_opcodes() if old != new else ():
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        shown.append(f"@@ -{_span(old_from, old_to)} +{_span(new_from, new_to)} @@\n")
        for kind, old_from, old_to, new_from, new_to in group:
            shown += [(" " if kind == "equal" else "-") + line for line in old[old_from:old_to]]
            if kind != "equal":
                shown += ["+" + line for line in new[new_from:new_to]]
    return "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in shown)


def _alike(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
