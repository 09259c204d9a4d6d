import pytest

from rota.core.protocol.messages import Facts
from rota.sandbox.policy import covers, narrowest


@pytest.mark.parametrize("line", ["git status", " git  status -s\n", "git 'status' \"a b\""])
def test_an_entry_covers_the_commands_that_begin_with_its_words(line):
    assert covers(Facts("command", line), ["make", "git status"], []) == "git status"


@pytest.mark.parametrize(
    "line",
    [
        *("git", "git statuses", "git -c a=b status", "A=b git status", "./git status", "git status 'a", ""),
        *(
            f"git status {rest}"
            for rest in ["; a", "&& a", "| a", "> a", "$(a)", "`a`", "\na", "*", "~", "'$A'"]
        ),
    ],
)
def test_a_line_that_does_anything_else_is_not_covered(line):
    assert covers(Facts("command", line), ["git status", "", " "], []) is None


@pytest.mark.parametrize(
    ("entry", "url", "private", "covered"),
    [
        ("Example.com", "https://EXAMPLE.com/a", False, True),
        ("example.com", "https://www.example.com/", False, False),
        ("example.com", "https://example.com.test/", False, False),
        ("example.com", "https://example.com@other.test/", False, False),
        ("*.example.com", "https://a.b.example.com/", False, True),
        ("*.example.com", "https://badexample.com/", False, False),
        ("*", "https://example.com/", False, False),
        ("example.com", "https://example.com/", True, False),
        ("*.0.0.1", "http://10.0.0.1/", True, False),
        ("localhost", "http://localhost:3000/", True, True),
        ("127.0.0.1:3000", "http://127.0.0.1:3000/", True, True),
        ("127.0.0.1:3000", "http://127.0.0.1:3001/", True, False),
        ("[::1]", "http://[::1]:3000/", True, True),
    ],
)
def test_a_host_is_covered_only_as_it_was_written(entry, url, private, covered):
    assert bool(covers(Facts("fetch", url, private=private), [], [entry])) == covered


@pytest.mark.parametrize(
    ("entry", "covered"),
    [("mcp:tracker", True), ("mcp:tracker.close", True), ("mcp:tracker.open", False), ("mcp:track", False)],
)
def test_an_mcp_entry_names_a_server_or_one_of_its_tools(entry, covered):
    assert bool(covers(Facts("mcp", "tracker.close"), [entry], [])) == covered


def test_an_entry_of_one_kind_allows_no_call_of_another():
    assert not covers(Facts("command", "mcp:tracker"), ["mcp:tracker"], ["mcp:tracker"])
    assert not covers(Facts("mcp", "tracker.close"), ["tracker.close"], [])
    assert not covers(Facts("fetch", "https://example.com/"), ["example.com"], [])


@pytest.mark.parametrize(
    ("facts", "saved"),
    [
        (Facts("command", " git push origin main\n"), ("allow", "git push origin main")),
        (Facts("mcp", "tracker.close"), ("allow", "mcp:tracker.close")),
        (Facts("fetch", "https://Example.com/a?b"), ("allow_hosts", "example.com")),
        (Facts("fetch", "http://localhost:3000/", private=True), ("allow_hosts", "localhost:3000")),
        (Facts("fetch", "http://example.com/", private=True), None),
        (Facts("fetch", "https://*.com/"), None),
        (Facts("command", "make && make install"), None),
        (Facts("write", "/app/AGENTS.md", protected=True), None),
    ],
)
def test_always_saves_the_narrowest_entry_or_none(facts, saved):
    assert narrowest(facts) == saved
