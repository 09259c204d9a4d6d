"""Picking an agent's JSON lines out of what it prints. Everything else passes as it comes."""

import json
from collections.abc import Callable

from rota.agent.headless.dialects import Dialect
from rota.agent.headless.report import Report

LONGEST_EVENT = 16 * 1024 * 1024


class Events:
    def __init__(self, dialect: Dialect, report: Report, write: Callable[[bytes], None]) -> None:
        self._dialect, self._report, self._write = dialect, report, write
        self._held = bytearray()
        self._passing = False  # Within a line that is no event.
        self.has_seen_any = False

    def feed(self, chunk: bytes) -> None:
        start = 0
        while start < len(chunk):
            if not self._held and chunk.find(b"{", start) < 0:
                end = len(chunk)
            else:
                end = chunk.find(b"\n", start) + 1 or len(chunk)
            self._take(chunk[start:end])
            start = end

    def finish(self) -> None:
        self._read_held()
        self._report.end_line()

    def _take(self, piece: bytes) -> None:
        ends_line = piece.endswith(b"\n")
        if self._held or (piece.startswith(b"{") and not self._passing):
            self._held += piece
            if ends_line or len(self._held) > LONGEST_EVENT:
                self._read_held()
        else:
            self._report.end_line()
            self._write(piece)
        self._passing = not ends_line and not self._held

    def _read_held(self) -> None:
        line, self._held = bytes(self._held), bytearray()
        try:
            event = json.loads(line)
            if "type" in event:
                self._dialect(event, self._report)
                self.has_seen_any = True
                return
        except (ValueError, RecursionError, TypeError, AttributeError):
            pass  # Not an event after all, or one of a shape that is new.
        self._report.end_line()
        self._write(line)
