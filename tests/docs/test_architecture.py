"""The architecture page names only what the source has, and its example works."""

import re

import pytest

from rota.core.errors import RotaError
from tests.docs.manual import ROOT

SOURCE = ROOT / "src/rota"
PAGE = (ROOT / "docs/architecture.md").read_text()
PROSE = re.sub(r"(?s)```.*?```", "", PAGE)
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


@pytest.mark.anyio
async def test_the_example_source_lists_notes_and_names_a_missing_folder(tmp_path):
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE)[1], example := {"__name__": __name__})
    (tmp_path / "milk.txt").write_text("Buy it.")
    [item] = (await example["Notes"](folder=str(tmp_path)).open(None).check(None)).items
    assert (item.title, item.body) == ("milk", "Buy it.")
    with pytest.raises(RotaError, match="Correct `folder`"):
        await example["Notes"](folder=str(tmp_path / "gone")).open(None).check(None)
