import os
import sys
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rota.cli.output import print_table
from rota.core.ansi import sanitized


def test_columns_line_up_past_wide_letters_and_escape_codes(capsys):
    print_table(("name", "what"), [("日本", "one\ntwo"), ("a\x1b[2J", ("fine", "green"))])
    assert capsys.readouterr().out.splitlines() == ["NAME      WHAT", "日本      one two", "a\\x1b[2J  fine"]


def test_a_narrow_terminal_wraps_the_last_column_and_drops_an_empty_one(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((32, 24)))
    monkeypatch.setenv("NO_COLOR", "1")
    print_table(("run", "cost", "what"), [("1", "", "It was skipped, because the last run was going.")])
    assert capsys.readouterr().out.splitlines() == [
        "RUN  WHAT",
        "1    It was skipped, because the",
        "     last run was going.",
    ]


OUTPUT = "\x1b[1;32mgrün\x1b[0m\r\n50%\r\x1b[K\x1b[2J\x1b]52;c;eA==\x07\u009b\x1b[3".encode()


@given(st.lists(st.integers(0, len(OUTPUT))))
def test_output_is_tamed_alike_wherever_it_is_split(cuts):
    edges = [0, *sorted(cuts), len(OUTPUT)]
    pieces = [OUTPUT[start:end] for start, end in pairwise(edges)]
    rest = "\r\n50%\r\x1b[K" + r"\x1b[2J\x1b]52;c;eA==\x07\x9b\x1b[3"
    assert "".join(sanitized(pieces, colour=True)) == "\x1b[1;32mgrün\x1b[0m" + rest
    assert "".join(sanitized(pieces, colour=False)) == "grün" + rest
