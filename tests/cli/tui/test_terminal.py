import os
import select

from tests.support.daemon import DEADLINE, until


def test_hopping_into_a_service_and_back_on_a_real_terminal(rota):
    rota.write("[service.parrot]\ncommand = 'while read word; do echo heard-$word; done'")
    rota.start()
    until(lambda: rota.client.get("services")[0]["pid"])
    ours, theirs = os.openpty()
    variables = {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24", "NO_COLOR": "1"}
    child = rota.spawn("tui", env=variables, stdin=theirs, stdout=theirs, stderr=theirs)

    def type_and_see(keys, words):
        os.write(ours, keys)
        shown = b""
        while words not in shown:
            assert select.select([ours], [], [], DEADLINE)[0], shown
            shown += os.read(ours, 65536)

    try:
        type_and_see(b"", b"Nothing needs you.")
        type_and_see(b"3", b"terminal")
        type_and_see(b"t", b"detaches")
        type_and_see(b"hello\r", b"heard-hello")
        type_and_see(b"\x1dd", b"Detached from parrot")
        type_and_see(b"q", b"\x1b[?1049l")
        assert child.wait(DEADLINE) == 0
    finally:
        os.close(ours)
        os.close(theirs)


def test_without_a_terminal_it_says_what_to_do(rota):
    assert "needs a terminal" in rota("tui", exits=2).stderr
