from textwrap import dedent
from zoneinfo import ZoneInfo

import pytest
from msgspec import json

from rota.config.editing import Editor
from rota.config.loading import Loader
from rota.config.tables import RawTable
from rota.core.paths import Paths


class Folder:
    """A config folder, and a loader that hands each load's tables to the next as the daemon does."""

    def __init__(self, root):
        self.root = root
        self.paths = Paths(root, root)
        self.loader = Loader(self.paths)
        self.zone = ZoneInfo("UTC")
        self.last_good = {}

    def write(self, text, name="rota.toml"):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    def load(self, text=None):
        if text is not None:
            self.write(text)
        config = self.loader.load(self.last_good, local_zone=self.zone)
        self.last_good = config.tables
        return config

    def restart(self):
        self.loader = Loader(self.paths)
        self.last_good = {
            key: json.decode(json.encode(old), type=RawTable) for key, old in self.last_good.items()
        }

    def editor(self):
        return Editor(self.paths, self.load(), self.zone)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
