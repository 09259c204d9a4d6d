"""A command's standard output by itself, kept for the workflows that follow it."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from rota.core.paths import open_privately
from rota.core.redaction import Redactor
from rota.core.text import count

log = logging.getLogger(__name__)

LARGEST = 64 * 1024 * 1024
_END = 64 * 1024  # Of what comes after that.


class StdoutFile:
    """Never raises. If a write fails the file goes, so that a part is not taken for the whole."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        self._path, self._stream = path, redactor.stream()
        self._size, self._end = 0, b""
        self._file: BinaryIO | None = None
        try:
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._file = open(path, "wb", opener=open_privately)  # noqa: SIM115
        except OSError as error:
            self._give_up(error)

    def write(self, chunk: bytes) -> None:
        self._keep(self._stream.feed(chunk))

    def close(self) -> None:
        self._keep(self._stream.finish())
        if (left_out := self._size - LARGEST - len(self._end)) > 0:
            self._write(f"\n[rota] Left out {count(left_out, 'byte')} here.\n".encode())
        self._write(self._end)
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _keep(self, output: bytes) -> None:
        room = max(LARGEST - self._size, 0)
        self._write(output[:room])
        self._size, self._end = self._size + len(output), (self._end + output[room:])[-_END:]

    def _write(self, data: bytes) -> None:
        try:
            if self._file and data:
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        log.warning("Cannot keep a run's output for its followers: %s", error)
        file, self._file = self._file, None
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            if file:
                file.close()
