import asyncio
import re

import pytest

from rota.server.console.markdown import Markdown

_markdown = Markdown()


def drawn(text):
    return str(asyncio.run(_markdown.render([text]))[text])


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)>",
        "[x](javascript:alert(1))",
        "[x](/api/tasks)",
        "[x](//example.test)",
        "[x](https://bank.test@example.test/)",
        "![x](data:image/png;base64,AAAA)",
        '```"><img src=x>\n<img src=x>\n```',
        "a | b\n-: | :-:\n1 | &#x202e;2",
    ],
)
def test_a_reply_makes_no_markup_or_link_of_its_own(text):
    assert not re.search("<img|<a |style=|\u202e", drawn(text))


def test_only_the_real_address_can_be_followed():
    links = re.findall(r'<a href="(.*?)".*?>(.*?)</a>', drawn("[https://bank.test](https://bänk.test/a)"))
    assert links == [("https://xn--bnk-qla.test/a",) * 2]


def test_a_host_that_spells_half_a_character_can_still_be_sent():
    assert b"xn--ib9b.test" in drawn("<https://xn--ib9b.test>").encode()


def test_a_text_that_costs_too_much_is_shown_as_written_and_the_next_is_drawn():
    assert drawn("![" * 500_000 + "<b>") == f'<p class="typed">{"![" * 500_000}&lt;b&gt;</p>'
    assert '<span class="blue">def</span>' in drawn("```python\ndef f(): ...\n```")
