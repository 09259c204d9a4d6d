"""The architecture page names only what the source has."""

import re

import pytest

from tests.docs.manual import ROOT

SOURCE = ROOT / "src/rota"
PROSE = re.sub(r"(?s)```.*?```", "", (ROOT / "docs/architecture.md").read_text())
NAMED = sorted(set(re.findall(r"`([^`]+)`", PROSE)))


@pytest.fixture(scope="module")
def sources():
    return [file.read_text() for file in SOURCE.rglob("*.py")]


def test_each_file_exists():
    files = [name for name in NAMED if re.fullmatch(r"[\w/]+\.(py|js)", name)]
    assert len(files) > 20
    assert [name for name in files if not (SOURCE / name).exists()] == []


def test_each_class_and_method_exists(sources):
    def exists(name):
        kind, _, method = name.partition(".")
        homes = [text for text in sources if re.search(rf"(?m)^class {kind}\b", text)]
        return any(f"def {method}" in text for text in homes) if method else bool(homes)

    classes = [name for name in NAMED if re.fullmatch(r"[A-Z][a-z]\w+(\.\w+)?", name)]
    assert len(classes) > 20
    assert [name for name in classes if not exists(name)] == []
