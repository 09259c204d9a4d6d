"""Input that was once misread or took minutes."""

import pytest

from rota.cli.importers.crontab import read_crontab
from rota.cli.importers.harness import read_harness
from rota.config.documents import parse_toml
from rota.config.filters import parse_filters, why_not
from rota.config.text_files import BadFile
from rota.core.errors import Invalid
from tests.drills.parsers import items_in, loaded


def many(line, times):
    return "".join(line.replace("#", str(number)) for number in range(times))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# Mine\n" + "a." * 3000 + "a = 1", 2, "nested too deeply"),
        ('[workflow.a]\ncommand = "true"\nenv = { A = 0x' + "f" * 4000 + " }", 1, "too long"),
        ('# Mine\r[workflow.a]\rcommand = "true"\r', 1, "line ends"),
        ("a = 1\n" + " " * 1_000_000 + '"', 1, "not valid TOML"),
    ],
    ids=["dotted key", "long number", "old line ends", "long indent"],
)
def test_toml_that_cannot_be_read_is_refused_with_its_cause(text, line, words):
    with pytest.raises(BadFile, match=f"^file:{line}: .*{words}"):
        parse_toml("file", text)


def test_only_the_first_of_many_unknown_names_get_a_suggestion(tmp_path):
    followers = many(
        '[workflow.job-#]\ncommand = "a"\nwatch = { source = "workflow", name = "jobs-#" }\n', 60
    )
    members = "[profile.all]\nharnesses = [" + many('"jobs-#",', 60) + "]\n"
    for problems in (
        loaded(followers, tmp_path).problems,
        read_harness("h", members + many('[harness.job-#]\ncmd = "a"\n', 60), folder="/").problems,
    ):
        assert ["Did you mean" in each.message for each in problems] == [True] * 20 + [False] * 40


def test_a_crontab_with_too_many_variables_is_refused():
    with pytest.raises(Invalid, match=r"^jobs:201: .*100 variables"):
        read_crontab("jobs", many("V#=1\n@daily job-#\n", 2000))


def test_an_id_is_the_same_with_a_decimal_point():
    assert items_in('{"id": 12.0, "version": 3e0}') == items_in('{"id": 12, "version": 3}')


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity"])
def test_a_number_that_json_lacks_is_named_as_the_cause(number):
    with pytest.raises(Invalid, match=r"Line 1 .* null in place of NaN"):
        items_in(f'{{"id": "é", "size": {number}}}')


def test_a_filter_takes_both_spellings_of_an_accent_for_one():
    assert why_not(parse_filters(("path is Caf\u00e9",)), {"path": "cafe\u0301"}) is None
