import os

import pytest

from rota.system.process.pty import Terminal


@pytest.mark.parametrize("step", [1, 2, 5, 100])
async def test_a_query_is_answered_once_however_it_is_split(anyio_backend, step):
    output, heard = b"a\x1b[5nb\x1b]11;?\x07\x1b[18tc", []
    reading, writing = os.pipe()
    terminal = Terminal(writing, heard.append)
    for start in range(0, len(output), step):
        terminal.feed(output[start : start + step])
    os.close(writing)
    with open(reading, "rb") as answers:
        assert answers.read() == b"\x1b[0n\x1b]11;rgb:0000/0000/0000\x1b\\\x1b[8;24;80t"
    assert b"".join(heard) == output
