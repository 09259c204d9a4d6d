"""What a reader copies out of the manual is accepted."""

import shlex
from copy import copy
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest

from rota.cli import commands
from rota.cli.field_flags import config_from_flags
from rota.cli.main import main
from rota.config.loading import Loader
from rota.core.paths import Paths
from tests.docs.manual import PAGES, SHELLS, blocks, typed_lines

TOML = dict(block for page in PAGES for block in blocks(page, "toml"))

AROUND_LONE_KEYS = '[workflow.example]\nprompt = "Look at it."\n'
# What a block names, and another page defines.
ELSEWHERE = {'name = "backup"': '[workflow.backup]\ncommand = "true"'}


@pytest.mark.parametrize("place", TOML)
def test_a_toml_block_loads(place, tmp_path):
    block = TOML[place]
    has_tables = any(line.startswith("[") for line in block.splitlines())
    context = [table for mention, table in ELSEWHERE.items() if mention in block]
    text = "\n".join([block if has_tables else AROUND_LONE_KEYS + block, *context])
    (tmp_path / "rota.toml").write_text(text, encoding="utf-8")
    config = Loader(Paths(tmp_path, tmp_path)).load({}, local_zone=ZoneInfo("UTC"))
    assert [problem.message for problem in config.problems] == []
    assert config.tables


def rota_calls(line):
    """The arguments of each `rota` in a line, whatever pipes and redirections stand around it."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    for _, part in groupby(words, key=lambda word: set(word) <= set(words.punctuation_chars)):
        command = list(part)
        while command and "=" in command[0]:  # A variable for this command alone.
            del command[0]
        if command[:1] == ["rota"]:
            yield command[1:]


def calls_in(page):
    lines = [line for _, block in blocks(page, *SHELLS) for line in typed_lines(block)]
    return [call for line in lines for call in rota_calls(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if calls_in(page)], ids=lambda page: page.name)
def test_every_rota_line_parses(page, monkeypatch):
    load = commands.load

    def only_reading(name):
        command = copy(load(name))
        command.run = read_flags
        return command

    monkeypatch.setattr(commands, "load", only_reading)
    for arguments in calls_in(page):
        assert main(arguments) == 0, shlex.join(arguments)


def read_flags(args):
    if "set" in args:  # It has a flag for each workflow key, and those are read after parsing.
        config_from_flags(args, current={})
