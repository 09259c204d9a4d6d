"""The log of a process that stays up: the daemon's, or a worker's."""

import logging
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

LARGEST_LOG = 1024 * 1024


def start_logging(handler: logging.Handler) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=[handler])
    logging.getLogger("rota").setLevel(logging.INFO)


def log_to_file(file: Path) -> None:
    start_logging(_RotatingHandler(file))


class _RotatingHandler(logging.StreamHandler[TextIO]):
    """Where standard error is that file, its older lines move to a second one, in place of the oldest."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            written = os.fstat(sys.stderr.fileno())
            if written.st_size > LARGEST_LOG and os.path.samestat(written, self._file.stat()):
                self._rotate()
        super().emit(record)

    def _rotate(self) -> None:
        """By copying, not renaming, because a login item that stands by appends to the same file."""
        older = self._file.with_suffix(".log.1")
        older.touch(0o600)
        shutil.copyfile(self._file, older)
        os.ftruncate(sys.stderr.fileno(), 0)
