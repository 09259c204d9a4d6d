from hypothesis import given
from hypothesis import strategies as st

from rota.cli.tui.logs import MOST_LINES, LogBuffer


def painted(*pieces, width=80):
    tail = LogBuffer()
    for piece in pieces:
        tail.add(piece)
        tail.blocks()
    return [
        block.paint(rows, index)
        for block in tail.blocks()
        for rows in [block.cut(width)]
        for index in range(len(rows))
    ]


def texts(rows):
    return ["".join(segment.text for segment in row) for row in rows]


def test_a_log_keeps_its_colours_and_nothing_else():
    rows = painted(b"\x1b[8;31mred\nstill\x1b[0m\n1%\r100%\r\n\x1b]8;;http://x\x07y\x1b[2J\x1bc")
    assert texts(rows) == ["red", "still", "100%", r"y\x1bc"]
    styles = {segment.text: segment.style for row in rows for segment in row}
    assert [str(styles[text]) for text in ("red", "still", "100%")] == ["color(1)", "color(1)", "none"]


def test_a_flood_leaves_its_last_lines_and_says_so():
    shown = texts(painted(b"".join(b"%d\n" % number for number in range(100_000))))
    assert "left out" in shown[0]
    assert shown[1:] == [str(number) for number in range(100_000 - MOST_LINES, 100_000)]


@given(st.lists(st.sampled_from([*"a界\n\r\t\x07\x9b\x1b[m", "\x1b[32m", "\x1b[K"])), st.integers(0, 40))
def test_it_does_not_matter_where_output_is_split(parts, at):
    raw = "".join(parts).encode()
    whole = texts(painted(raw, width=7))
    assert texts(painted(raw[:at], raw[at:], width=7)) == whole
    assert all(row.isprintable() for row in whole)
