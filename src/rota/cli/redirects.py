"""Catching the address to which a sign-in page sends the browser back."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl

from rota.cli.output import warn
from rota.core.errors import Refused
from rota.core.text import one_line

TIMEOUT = 600


class RedirectCatcher(ThreadingHTTPServer):
    """Listens on loopback, and takes a pasted address too."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._state: str | None = None
        self._answers: SimpleQueue[dict[str, str]] = SimpleQueue()

    def code_for(self, state: str) -> str:
        is_first, self._state = self._state is None, state
        if is_first:
            for listen in (self.serve_forever, self._take_pasted):
                threading.Thread(target=listen, daemon=True).start()
        try:
            while (answer := self._answers.get(timeout=TIMEOUT))["state"] != state:
                pass  # An earlier page was reloaded.
        except Empty:
            raise Refused("Nobody signed in within 10 minutes. Run the command again.") from None
        if "code" not in answer:
            reason = one_line(answer.get("error", "no reason given"))
            raise Refused(f"The sign-in was turned down ({reason}). Run the command again to retry.")
        return answer["code"]

    def answer_in(self, address: str) -> dict[str, str] | None:
        """Any page or program on this computer can call here, but only ours knows the state."""
        answer = dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))
        return answer if answer.get("state", "") == self._state else None

    def accept(self, answer: dict[str, str]) -> None:
        self._answers.put(answer)

    def _take_pasted(self) -> None:
        if sys.stdin is None:
            return
        # Unbuffered, because Python cannot exit while a thread holds the lock of `sys.stdin`.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
            for line in typed:
                if answer := self.answer_in(line.decode(errors="replace")):
                    self.accept(answer)
                elif line.strip():
                    warn(f"That is not this sign-in's address. Copy all of it, from {self.url} on.")


class _Page(BaseHTTPRequestHandler):
    server: RedirectCatcher

    def do_GET(self) -> None:
        answer = self.server.answer_in(self.path)
        words = b"You can close this tab and go back to the terminal." if answer else b"Not this sign-in."
        self.send_response(200 if answer else 400)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(words)))
        self.end_headers()
        self.wfile.write(words)
        if answer:  # Only now, since the command may end as soon as it has this.
            self.server.accept(answer)

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the code."""
