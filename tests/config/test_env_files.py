import pytest

from rota.config.text_files import read_env_file
from rota.core.errors import Invalid


def test_a_file_as_people_write_it(folder):
    text = "export A=1\r\n# note\r\n\r\nB = 'two words' # why\r\nC=\"x\r\ny\"\r\nD=${A}#5\r\nE=\r\n"
    path = folder.write(text.encode("utf-8-sig"), ".env")
    assert read_env_file(path) == {"A": "1", "B": "two words", "C": "x\ny", "D": "${A}#5", "E": ""}


@pytest.mark.parametrize("line", ["hunter2", 'B="hunter2', "B: hunter2", "hunter2/+x=="])
def test_a_bad_line_is_located_and_never_shown(folder, line):
    with pytest.raises(Invalid, match=r"\.env:3: ") as raised:
        read_env_file(folder.write(f"A=1\n\n{line}\n", ".env"))
    assert "hunter2" not in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"gone\.env.*no such file"):
        read_env_file(tmp_path / "gone.env")
