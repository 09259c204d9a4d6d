"""The folder in ROTA_IN, which holds what is too long to attach. It lasts as long as its run."""

import shutil
from collections.abc import Mapping
from pathlib import Path

VARIABLE = "ROTA_IN"


def fill(folder: Path, files: Mapping[str, bytes]) -> None:
    """With no files, there is no folder. Their names are Rota's own."""
    remove(folder)
    if files:
        for each in (folder.parent.parent, folder.parent, folder):
            each.mkdir(mode=0o700, exist_ok=True)
    for name, data in files.items():
        path = folder / name
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o400)


def read(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
