import socket
import threading

import pytest

from rota.client.api import Client
from rota.client.asynchronous import AsyncClient
from rota.client.http import NoDaemon, Unanswered
from rota.core.errors import Invalid, NotFound, Refused, RotaError
from tests.support.daemon import Rota

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def answered_with(tmp_path, monkeypatch):
    """A client whose daemon sends these bytes one at a time, then hangs up."""
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("rota.sock")
        server.listen()

        def serve(answer):
            with server.accept()[0] as connection:
                connection.recv(65536)
                for index in range(len(answer)):
                    connection.sendall(answer[index : index + 1])

        def client(answer, kind=Client):
            threading.Thread(target=serve, args=(answer,), daemon=True).start()
            return kind("rota.sock")

        yield client


def test_chunks_are_put_together(answered_with):
    client = answered_with(CHUNKED + b"3\r\na\r\n\r\nA\r\n0123456789\r\n0\r\n")
    assert b"".join(client.stream("output")) == b"a\r\n0123456789"


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[1, ",
        CHUNKED + b"2\r\n[]\r\n",
    ],
)
def test_an_answer_cut_short_is_never_taken_for_a_whole_one(answered_with, answer):
    with pytest.raises(Unanswered, match="hung up"):
        answered_with(answer).get("runs")


def test_a_surprise_in_the_daemon_points_to_its_log(answered_with):
    with pytest.raises(RotaError, match=r"HTTP 500.*daemon\.log"):
        answered_with(b"HTTP/1.1 500 Oh\r\nContent-Length: 2\r\n\r\nOh").get("runs")


def test_a_daemon_that_says_nothing_is_given_up_on(answered_with):
    with pytest.raises(Unanswered, match="did not answer"):
        Client("rota.sock", timeout=0.01).get("status")


@pytest.mark.anyio
async def test_the_async_client_reads_answers_and_failures_alike(answered_with):
    assert await answered_with(CHUNKED + b"1\r\n[\r\n2\r\n7]\r\n0\r\n", AsyncClient).get("runs") == [7]
    with pytest.raises(Unanswered, match="hung up"):
        await answered_with(CHUNKED + b"2\r\n[]\r\n", AsyncClient).get("runs")
    refusal = b'HTTP/1.1 409 Conflict\r\nContent-Length: 14\r\n\r\n{"error":"No"}'
    with pytest.raises(Refused, match="No"):
        await answered_with(refusal, AsyncClient).get("runs")
    with pytest.raises(Unanswered, match="did not answer"):
        await anext(AsyncClient("rota.sock").stream(("changes",), {}, timeout=0.01))


def test_a_missing_socket_is_no_daemon(tmp_path):
    with pytest.raises(NoDaemon):
        Client(str(tmp_path / "none" / "rota.sock")).get("status")


def test_the_daemons_refusals_keep_their_kind_and_words(tmp_path):
    with Rota(tmp_path) as rota:
        client = rota.start().client
        client.post("workflows", name="a.b-c", keys={"command": "true"})
        assert client.get("workflows", "a.b-c")["keys"] == {"command": "true"}
        with pytest.raises(NotFound, match="Did you mean"):
            client.get("workflows", "a.b-d")
        with pytest.raises(Refused, match="already"):
            client.post("workflows", name="a.b-c", keys={"command": "true"})
        with pytest.raises(Invalid, match="MiB"):
            client.put("workflows", "a.b-c", "file", text="#" * 70_000_000, digest="")
