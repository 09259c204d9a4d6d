"""Taking over what the first release set aside, which it kept in each task's folder with no record."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rota.sandbox.quarantine import Quarantine, QuarantineItem, load_json
from rota.sandbox.sweeping import watch_file


class Origin(NamedTuple):
    """What a transcript says of something that was set aside."""

    path: str
    stored: str | None = None
    link: str | None = None
    call: str | None = None


def adopt(store: Quarantine, tasks: Path, origins: Callable[[int], list[Origin]] = lambda _: []) -> None:
    store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for keep in tasks.glob("*/keep"):
        if not keep.parent.name.isdecimal():
            continue
        task = int(keep.parent.name)
        with suppress(FileNotFoundError):
            os.rename(keep / "before", watch_file(store, task))
        if not (keep / "aside").is_dir():
            continue
        known = [*origins(task), *map(Origin, load_json(keep / "untold"))]
        for item in list(_items(store, task, keep / "aside", known)):
            store.save(item)
            os.rename(keep / "aside" / item.id, store.folder / item.id)


def _items(store: Quarantine, task: int, old_folder: Path, origins: list[Origin]) -> Iterator[QuarantineItem]:
    """Each keeps its folder's name as its id, by which a question that is waiting finds it."""
    exact = {Path(origin.stored).parent.name: origin for origin in origins if origin.stored}
    for folder in old_folder.glob("*/"):
        if origin := exact.get(folder.name):
            if origin.link or os.listdir(folder):
                stored = store.folder / folder.name / os.path.basename(origin.path)
                yield QuarantineItem(
                    folder.name, task, origin.path, str(stored), origin.link, origin.call, True
                )
            continue
        for name in os.listdir(folder)[:1]:
            paths = {each.path for each in origins if not each.stored and Path(each.path).name == name}
            path = paths.pop() if len(paths) == 1 else ""  # A guess could put it in the wrong repository.
            yield QuarantineItem(
                folder.name, task, path, str(store.folder / folder.name / name), announced=True
            )
