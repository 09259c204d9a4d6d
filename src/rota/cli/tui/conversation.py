"""As much of a task's conversation as has been read, put together from the daemon's pieces."""

from dataclasses import dataclass, field
from typing import Any

from rota.cli.tui.blocks import BLANK, Block, Prose, prose, quoted
from rota.core.text import one_line

_RESULT_LINES = 3
_DIFF_LINES = 12
_BRIEF_RESULT = 200


@dataclass
class Chapter:
    section: Any
    lines: dict[tuple[int, int], Any] = field(default_factory=dict)
    earlier: int | None = None  # The entry that the unread steps end with.
    _drawn: dict[bool, list[Block]] = field(default_factory=dict)

    @property
    def has_unread(self) -> bool:
        return bool(self.earlier or (self.section["has_turns"] and not self.lines))

    def take(self, steps: Any, *, is_earlier: bool = False) -> None:
        if is_earlier or not self.lines or steps["earlier"]:
            self.earlier = steps["earlier"]
        lines = {(line["entry"], line["part"]): line for line in steps["lines"]}
        if any(self.lines.get(place) != line for place, line in lines.items()):
            self.lines = lines | self.lines if is_earlier else self.lines | lines
            self._drawn.clear()

    def blocks(self, *, full: bool, draft: str) -> list[Block]:
        if full not in self._drawn:
            self._drawn[full] = [
                block for _, line in sorted(self.lines.items()) for block in _line(line, full=full)
            ]
        section, run = self.section, self.section["run"]
        folded = prose(section["last_reply"], indent=2) if section["last_reply"] and not self.lines else []
        return [
            Prose(section["heading"], "bold"),
            *([Prose("Press e for its earlier steps.", "grey", "  ")] if self.has_unread else []),
            *(self._drawn[full] or folded),
            *([BLANK, *prose(f"{draft}▍", indent=2)] if draft else []),
            *prose(section["closing_words"], run["badge"]["colour"] if run else "grey"),
            BLANK,
        ]


class Conversation:
    def __init__(self) -> None:
        self.chapters: dict[int, Chapter] = {}
        self.has_earlier = False
        self.resume: tuple[int, int] | None = None
        self.draft = ""

    def take(self, reading: Any) -> None:
        for section in reading["sections"]:
            chapter = self.chapters.setdefault(section["key"], Chapter(section))
            chapter.section = section
            if section["steps"]:
                chapter.take(section["steps"])

    def latest_unread(self) -> Chapter | None:
        return next(
            (each for _, each in sorted(self.chapters.items(), reverse=True) if each.has_unread), None
        )

    def blocks(self, *, full: bool, since: int = 0) -> list[Block]:
        """Of the chapters whose key is at least `since`."""
        blocks: list[Block] = [Prose("Press e for earlier runs.", "grey"), BLANK] * (
            self.has_earlier and not since
        )
        for key, chapter in sorted(self.chapters.items()):
            if key >= since:
                is_written = self.resume is not None and key == self.resume[0]
                blocks += chapter.blocks(full=full, draft=self.draft if is_written else "")
        return blocks


def _line(line: Any, *, full: bool) -> list[Block]:
    """What others wrote is indented, so that it cannot pass for a line of Rota's own."""
    if call := line["call"]:
        return _call(call, full=full)
    if line["kind"] == "note":
        return [*prose(line["text"], "grey", 2), *quoted(line["attached"] if full else "", indent=2)]
    speaker = Prose(
        f"{one_line(line['speaker'])}:", "bold green" if line["kind"] == "message" else "bold cyan"
    )
    return [speaker, *prose(line["text"], "grey" if line["kind"] == "summary" else "", 2)]


def _call(call: Any, *, full: bool) -> list[Block]:
    result = (call["result"] or "").strip("\n")
    if not full:
        result = "\n".join(
            line[:_BRIEF_RESULT] + "…" * (len(line) > _BRIEF_RESULT) for line in result.split("\n")
        )
    return [
        Prose(call["words"], "red" if call["failed"] else "blue", "  ✗ " if call["failed"] else "  → "),
        *(prose(call["decision_words"], "grey", 4) if full and call["decision_words"] else []),
        *quoted(result, indent=4, most=None if full else _RESULT_LINES),
        *quoted(call["diff"] or "", is_diff=True, indent=4, most=None if full else _DIFF_LINES),
    ]
