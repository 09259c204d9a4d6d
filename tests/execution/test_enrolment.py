"""Workers that share nothing with the daemon but a network."""

import json
import re
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.execution.conftest import held_open, is_gone, pids
from tests.support.daemon import Rota, until
from tests.support.model_server import says
from tests.support.tls import public


@pytest.fixture
def box(team, temporal):
    """Another computer."""
    with Rota(team.home("box") / "rota", HOME=str(team.home("box"))) as box:
        box.write(temporal.table)
        yield box


def link_for(team, name="box"):
    return re.search(r"http\S+#worker=[\w-]+", team.rota("pair", name, "--worker").stdout)[0]


class Relay:
    """A network that can drop everything without a word."""

    def __init__(self, port):
        self._listener, self._sockets = socket.create_server(("127.0.0.1", 0)), []
        self.port, self.is_cut = self._listener.getsockname()[1], False
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._sockets += ends
                for way in (ends, ends[::-1]):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (piece := source.recv(65536)) and not self.is_cut:
                sink.sendall(piece)
            if not self.is_cut:
                sink.shutdown(socket.SHUT_WR)


def test_a_worker_is_enrolled_once_uses_its_own_key_and_ends_when_it_is_revoked(team, box):
    team.configure(team.tables.replace("[model.local]\n", '[model.local]\nkey = "BOX_KEY"\n'))
    team.model.script(says("I saw only-the-box-has-this."))
    team.add("chat", prompt="Greet.")
    gate, line = held_open(team, "job"), ("worker", team.queue, "--daemon", link_for(team))
    first = box.spawn(*line, env={"BOX_KEY": "only-the-box-has-this"})
    assert team.ended(team.trigger("chat"))["outcome"] == "success"
    assert team.model.requests[0].headers["authorization"] == "Bearer only-the-box-has-this"
    assert "only-the-box" not in team.rota("show", "chat").stdout
    assert "BOX_KEY" not in team.rota("doctor", exits=None).stdout + team.rota("status").stdout
    first.terminate()
    assert first.wait(60) == 0

    again, run = box.spawn(*line), team.trigger("job")
    (pid,) = until(lambda: pids(gate))
    team.rota("devices", "revoke", "box")
    assert team.ended(run)["outcome"] == "interrupted"
    assert "no longer knows this worker. Run `rota pair --worker`" in again.communicate(timeout=60)[1]
    assert again.returncode
    assert is_gone(pid)
    assert "no longer knows" in box("worker", team.queue, exits=again.returncode).stderr


def test_over_tls_a_worker_needs_a_certificate_that_it_trusts(team, box):
    with public(team.rota, settings=team.tables) as site:
        config = team.rota.paths.config_file
        team.rota.write(config.read_text().replace(site.url, f"https://127.0.0.1:{site.port}"))
        line = "worker", team.queue, "--name", "ash", "--daemon", link_for(team)
        assert line[-1].startswith("https://127.0.0.1")
        assert "certificate" in box(*line, exits=None).stderr
        box.spawn(*line, env={"SSL_CERT_FILE": str(team.rota.folder / "cert.pem")})
        team.add("job", command="pwd")
        assert team.rota("trigger", "job", "--wait").stdout == f"{team.home('box')}\n"


def test_a_credential_claims_only_an_open_ticket_of_its_own_queue(team, temporal):
    address = team.rota.client.get("status")["console"]

    def claim(secret, ticket):
        headers = {"Authorization": f"Bearer {secret}"}
        return connect(f"ws{address[4:]}/api/errands/{ticket}", additional_headers=headers, proxy=None)

    def refusal(secret, ticket):
        with pytest.raises(InvalidStatus) as refused:
            claim(secret, ticket)
        return refused.value.response.status_code

    def enrol(queue):
        step = {"type": "enrol", "code": link_for(team, queue).partition("=")[2], "queue": queue}
        answer = httpx2.post(f"{address}/sign-in", json=step, headers={"Origin": address}, trust_env=False)
        return answer.json()["secret"]

    ours, theirs = enrol(team.queue), enrol("another")
    team.add("job", command="true")
    run, query = team.trigger("job"), f"TaskQueue = '{team.queue}'"
    (offer,) = until(lambda: json.loads(temporal("workflow", "list", "--query", query).stdout or "[]"))
    ticket = offer["execution"]["workflowId"]
    assert (refusal(theirs, ticket), refusal(ours, "rota-unknown")) == (403, 404)
    with claim(ours, ticket) as claimed:
        claimed.recv(60)
        assert refusal(ours, ticket) == 404
    assert team.ended(run)["outcome"] == "interrupted"
    assert refusal(ours, ticket) == 404


def test_a_worker_that_is_cut_off_in_full_flow_stops_its_run_before_the_next_starts(team, box):
    pid, link = team.home("box") / "pid", link_for(team)
    first, next_one = f"echo $$ > {pid}; exec cat /dev/urandom", f"! kill -0 $(cat {pid})"
    team.add("job", command=f"if [ -e {pid} ]; then {next_one}; else {first}; fi", on_overlap="queue")
    with Relay(port := urlsplit(link).port) as relay:
        box.spawn("worker", team.queue, "--slots", 1, "--daemon", link.replace(f":{port}", f":{relay.port}"))
        cut_off = team.trigger("job")
        until(pid.exists)
        relay.is_cut = True
        team.worker("elm")
        following = team.trigger("job")
        assert team.ended(cut_off)["outcome"] == "interrupted"
        assert is_gone(int(pid.read_text()))
    assert team.ended(following)["outcome"] == "success"
