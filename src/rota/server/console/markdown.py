"""Replies as HTML.

Some texts take a parser or a lexer minutes, inside one regular expression that no thread can interrupt.
So a child does the work, and a text that costs it too much is shown as it was written.
"""

import asyncio
import json
import subprocess
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache

from markupsafe import Markup

from rota.core import programs
from rota.core.text import printable

MOST_FAILURES = 2  # For one page, which would otherwise wait for each in turn.


class Markdown:
    def __init__(self) -> None:
        self._child: programs.Process | None = None
        self._thread = ThreadPoolExecutor(1, "markdown")
        self._remembered = lru_cache(128)(self._ask)

    async def render(self, texts: Iterable[str]) -> dict[str, Markup]:
        drawn, failures, loop = {}, 0, asyncio.get_running_loop()
        for text in texts:
            html = None
            if failures < MOST_FAILURES:
                html = await loop.run_in_executor(self._thread, self._remembered, text)
            failures += html is None
            drawn[text] = Markup('<p class="typed">{}</p>').format(printable(text)) if html is None else html
        return drawn

    def _ask(self, text: str) -> Markup | None:
        if self._child is None or self._child.returncode is not None:
            command = programs.python("rota.server.console.markdown_process")
            self._child = programs.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            threading.Thread(target=self._child.wait, daemon=True).start()  # It leaves by itself when idle.
        assert self._child.stdin
        assert self._child.stdout
        with suppress(BrokenPipeError, json.JSONDecodeError):
            self._child.stdin.write(f"{json.dumps(text)}\n".encode())
            self._child.stdin.flush()
            html = json.loads(self._child.stdout.readline())
            return None if html is None else Markup(html)
        self._child = None
        return None
