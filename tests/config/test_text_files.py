import pytest

from rota.config.text_files import LARGEST_PROMPT, read_prompt
from rota.config.workflow import WorkflowConfig
from rota.core.errors import Invalid


def test_a_prompt_comes_from_its_key_or_its_file(folder):
    path = folder.write("one\r\ntwo".encode("utf-8-sig"), "p.md")
    assert (
        read_prompt(WorkflowConfig(prompt_file=str(path)))
        == read_prompt(WorkflowConfig(prompt="one\ntwo"))
        == "one\ntwo"
    )


@pytest.mark.parametrize(("size", "words"), [(0, "empty"), (LARGEST_PROMPT + 1, "1 MiB")])
def test_an_empty_or_huge_prompt_file_is_refused(folder, size, words):
    with pytest.raises(Invalid, match=words):
        read_prompt(WorkflowConfig(prompt_file=str(folder.write(b"x" * size, "p.md"))))
