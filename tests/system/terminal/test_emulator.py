from rota.system.process.pty import Size
from rota.system.terminal.emulator import Emulator


def showing(output):
    emulator = Emulator(Size(3, 10), history=100)
    emulator.feed(output.encode())
    return emulator


def test_a_style_does_not_spread_over_cells_that_the_cursor_jumped():
    line = showing("\x1b[7m漢\x1b[6Gb").lines()[0]
    assert line.replace("\x1b[0m\x1b[7m", "<").replace("\x1b[0m", ">") == "<漢>   <b>"


def test_a_row_erased_to_a_colour_keeps_it():
    assert showing("\x1b[44m\x1b[K").lines() == [f"\x1b[48;5;4m{' ' * 10}\x1b[0m", "", ""]


def test_history_is_given_once_and_never_by_breaking_into_a_sequence():
    emulator = showing("1\r\n\r\n3\r\n4\r\n5\x1b[1")
    assert emulator.take_history() == []
    emulator.feed(b"Cx")
    assert emulator.take_history() == ["1", ""]
    assert emulator.take_history() == []
    assert emulator.lines() == ["3", "4", "5 x"]
