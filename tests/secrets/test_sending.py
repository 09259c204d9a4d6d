import gzip
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rota.core.errors import Forbidden, Invalid, Refused
from rota.secrets.bindings import Binding
from rota.secrets.sending import send


@contextmanager
def serving(redirects, packed=b""):
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append((self.path, self.headers["Authorization"]))
            self.send_response(307 if self.path in redirects else 200)
            self.send_header("Location", redirects.get(self.path, ""))
            self.send_header("Content-Encoding", "gzip" if packed else "identity")
            self.end_headers()
            self.wfile.write(packed)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()


async def test_a_key_follows_a_renamed_repository_but_never_to_another_origin(start):
    keychain = await start()
    with (
        serving({}) as (other, overheard),
        serving({"/old": "/new", "/new": f"http://{other}/"}) as (forge, heard),
    ):
        await keychain.add("forge", "hunter-22", Binding((forge, other)))
        response = await send(keychain, "forge", "GET", f"http://{forge}/old")
    assert heard == [("/old", "Bearer hunter-22"), ("/new", "Bearer hunter-22")]
    assert (response.status_code, overheard) == (307, [])


async def test_a_redirect_cannot_lead_out_of_the_bound_path_or_round_for_ever(start):
    keychain = await start()
    with serving({"/acme/a": "/other", "/acme/loop": "/acme/loop"}) as (forge, heard):
        await keychain.add("forge", "hunter-22", Binding((forge,), path="/acme"))
        with pytest.raises(Forbidden, match="outside /acme"):
            await send(keychain, "forge", "GET", f"http://{forge}/acme/a")
        assert [path for path, _ in heard] == ["/acme/a"]
        with pytest.raises(Refused, match="more than 5 times"):
            await send(keychain, "forge", "GET", f"http://{forge}/acme/loop")


async def test_a_secret_of_two_lines_becomes_no_header_and_no_error_quotes_it(start):
    keychain = await start()
    with serving({}) as (forge, heard):
        await keychain.add("forge", "hunter\nX-More: 1", Binding((forge,)))
        with pytest.raises(Invalid, match="Add it again") as refusal:
            await send(keychain, "forge", "GET", f"http://{forge}/")
    assert heard == []
    assert "hunter" not in str(refusal.value)


async def test_a_small_answer_that_unpacks_past_the_bound_is_refused(start):
    keychain = await start()
    with serving({}, packed=gzip.compress(b"x" * 5000)) as (forge, heard):
        assert (await send(keychain, None, "GET", f"http://{forge}/", most=5000)).content == b"x" * 5000
        with pytest.raises(Refused, match="more than the 4,999 bytes"):
            await send(keychain, None, "GET", f"http://{forge}/", most=4999)
    assert heard == [("/", None)] * 2
