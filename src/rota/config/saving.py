"""Writing a config file whole or not at all, and never over someone else's change."""

import codecs
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rota.config.text_files import check_size, decode, read_bytes
from rota.core.errors import Refused
from rota.core.paths import sync


def digest(path: str | Path) -> str:
    """Names a file's present contents, so that an edit can say what it was based on."""
    return Original(Path(path)).digest


class Original:
    """A file as it was when an edit began. One that does not exist yet is empty."""

    def __init__(self, path: Path, expected_digest: str | None = None) -> None:
        self.path = path
        self._data = self._read()
        if expected_digest not in (None, self.digest):
            raise self._changed()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._data).hexdigest()

    @property
    def text(self) -> str:
        return decode(str(self.path), self._data)

    def replace(self, text: str) -> None:
        """Keep its mode, owner, line ends and byte-order mark, and any link to it."""
        if self._data.count(b"\r\n") * 2 > self._data.count(b"\n"):
            text = text.replace("\n", "\r\n")
        data = text.encode("utf-8-sig" if self._data.startswith(codecs.BOM_UTF8) else "utf-8")
        target = self.path.resolve()
        if not target.exists():
            create(target, text)
            return
        with _write_errors(self.path), _staged(target, data) as staged:
            status = target.stat()
            with suppress(PermissionError):  # Only root may give a file away.
                os.chown(staged, status.st_uid, status.st_gid)
            os.chmod(staged, stat.S_IMODE(status.st_mode))
            self._check_ours_to_change()
            os.replace(staged, target)

    def delete(self) -> None:
        with _write_errors(self.path):
            self._check_ours_to_change()
            self.path.unlink()
            sync(self.path.parent)

    def move(self, new_path: Path) -> None:
        with _write_errors(self.path):
            self.path.rename(new_path)
            sync(new_path.parent)

    def _read(self) -> bytes:
        return read_bytes(str(self.path)) if os.path.lexists(self.path) else b""

    def _check_ours_to_change(self) -> None:
        # Replacing a file needs no permission on the file itself, and root needs none at all.
        if not (self.path.stat().st_mode & 0o222 and os.access(self.path, os.W_OK)):
            raise Refused(f"{self.path} is read-only. Make it writable, or edit it where it comes from.")
        if self._read() != self._data:
            raise self._changed()

    def _changed(self) -> Refused:
        return Refused(f"{self.path} was changed meanwhile, so nothing was written. Look again and retry.")


def create(path: Path, text: str) -> None:
    """Private to the person, and never over another file."""
    with _write_errors(path):
        for folder in reversed(path.parents[:2]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _staged(path, text.encode()) as staged:
            os.link(staged, path)


@contextmanager
def _staged(target: Path, data: bytes) -> Iterator[Path]:
    """A durable, hidden copy beside the target, for the caller to put in its place."""
    check_size(str(target), len(data))
    descriptor, name = tempfile.mkstemp(prefix=".rota-", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
    sync(target.parent)


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"{path} cannot be written: {error.strerror}. Check that its folder is writable and has room."
        ) from None
