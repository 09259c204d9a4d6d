"""The child that turns Markdown into HTML: a JSON string on each line in, and one on each line out.

The text is an agent's, and so perhaps a stranger's. It can make no markup of its own and load nothing.
"""

import json
import re
import select
import signal
import sys
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments import token
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from rota.core.text import printable

IDLE_SECONDS = 900
CPU_SECONDS = 1.5
LARGEST_ANSWER = 2_000_000  # A few references to one long address can make a great deal of HTML.

_COLOURS = {
    token.Comment: "grey",
    token.Keyword: "blue",
    token.Name.Tag: "blue",
    token.String: "green",
    token.Number: "yellow",
    token.Generic.Inserted: "green",
    token.Generic.Deleted: "red",
}
# With no user name before the host, which could pass for it.
_FOLLOWABLE = re.compile(r"https?://[\w.:-]+([/?#].*)?", re.ASCII | re.IGNORECASE)


class _Renderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        language = "".join(tokens[idx].info.split()[:1])
        return f'<pre tabindex="0"><code>{_coloured(tokens[idx].content, language)}</code></pre>\n'

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"Image: {escape(tokens[idx].content)} ({_address(tokens[idx].attrs['src'])})"

    def link_open(self, tokens: Sequence[Token], idx: int, _: Any, env: Any) -> str:
        """Only the address itself can be followed, so no label can disguise it."""
        env["address"], label = tokens[idx].attrs["href"], tokens[idx + 1]
        env["bare"] = label.content == env["address"] and tokens[idx + 2].type == "link_close"
        if env["bare"]:
            label.content = ""
        return ""

    def link_close(self, tokens: Sequence[Token], idx: int, _: Any, env: Any) -> str:
        return _address(env["address"]) if env["bare"] else f" ({_address(env['address'])})"

    def heading_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """They all rank below the page's own."""
        return f'<h3 class="{tokens[idx].tag}">'

    def heading_close(self, *_: Any) -> str:
        return "</h3>\n"

    def table_open(self, *_: Any) -> str:
        return '<table tabindex="0">\n'

    def td_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """The page's policy forbids `style`."""
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">'

    th_open = td_open


def _address(target: object) -> str:
    shown = escape(str(target))
    if _FOLLOWABLE.fullmatch(str(target)):
        return f'<a href="{shown}" target="_blank" rel="noopener noreferrer nofollow">{shown}</a>'
    return f"<code>{shown}</code>"


def _coloured(code: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language or "text", stripnl=False)
    except ClassNotFound:
        return escape(code)
    pieces = []
    for kind, text in lexer.get_tokens(code):
        colour = next((_COLOURS[family] for family in kind.split() if family in _COLOURS), None)
        pieces.append(f'<span class="{colour}">{escape(text)}</span>' if colour else escape(text))
    return "".join(pieces)


def main() -> None:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0] and (line := sys.stdin.readline()):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # Its signal ends the process.
        html = printable(parser.render(printable(json.loads(line))))
        html = html.encode(errors="replace").decode()  # A host's name can spell half a character.
        print(json.dumps(html if len(html) <= LARGEST_ANSWER else None), flush=True)


if __name__ == "__main__":
    main()
