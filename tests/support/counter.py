"""A post office counter on loopback, and a small source that uses it in Gitea's place.

`python -m tests.support.counter` is the `rota` command with that source in it.
"""

import asyncio
import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import msgspec

from rota.connectors.source import Item, Listing, Source, Throttled, UnknownResult
from rota.core.errors import Refused


class Counter(ThreadingHTTPServer):
    """`script` has a step for each POST: a status, "lose", "keep and hang up" or "keep and stall"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.items, self.posted, self.headers, self.script = [], [], [], []
        self.stalling, self.go_on = threading.Event(), threading.Event()
        self.address = f"127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def table(self, key="forge"):
        where = f'source = "gitea", url = "http://{self.address}", repo = "acme/app"'
        return f'{{ {where}, existing = true, key = "{key}" }}'

    def offer(self, version="a"):
        self.items = [{"id": "acme/app#7", "version": version, "title": "Fix the clock"}]

    def bodies(self):
        return [each.get("body") or each["message"] for each in self.posted]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, getattr(self.server, self.path[1:]))

    def do_POST(self):
        counter, sent = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = counter.script.pop(0) if counter.script else 200
        if step in (200, "keep and hang up", "keep and stall"):
            counter.posted.append(sent)
            counter.headers.append(self.headers)
        if step == "keep and stall":
            counter.stalling.set()
            counter.go_on.wait()
        if isinstance(step, int):
            self._reply(step, f"posted/{len(counter.posted)}")

    def _reply(self, status, value):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


class CounterSource(Source):
    async def check(self, cursor):
        return Listing(msgspec.convert(await self._ask("items"), list[Item]), {})

    async def post(self, letter):
        keychain = self.context.keychain  # A test that adds no key at all needs none.
        secret = keychain.secret(self.settings.key) if keychain.bindings() else "no key"
        try:
            return await self._ask("post", msgspec.json.encode(letter._asdict()))
        except HTTPError as error:
            error.close()
            if error.code == 429:
                raise Throttled("The counter is busy.", 90) from None
            raise Refused(f"The counter answered {error.code} to {secret}.") from None
        except OSError:
            raise UnknownResult("The counter did not answer.") from None

    async def find(self, letter):
        markers = [each["marker"] for each in await self._ask("posted")]
        return f"posted/{markers.index(letter.marker) + 1}" if letter.marker in markers else None

    async def _ask(self, path, data=None):
        def ask():
            with urlopen(f"{self.settings.url}/{path}", data) as response:
                return json.load(response)

        return await asyncio.to_thread(ask)


STAND_IN = "rota.connectors.forge.gitea", SimpleNamespace(GiteaSource=CounterSource, __spec__=None)

if __name__ == "__main__":
    sys.modules.update([STAND_IN])
    runpy.run_module("rota", run_name="__main__")
