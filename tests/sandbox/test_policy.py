import pytest

from rota.core.protocol.messages import Facts, JudgeResult
from rota.sandbox.policy import Policy, decide

OPEN = Policy(allow=("make", "mcp:tracker"), allow_hosts=("example.com",), has_judge=True)
YES, NO = JudgeResult(True, "It is harmless."), JudgeResult(False, "It deletes things.")
reaching_out = pytest.mark.parametrize(
    "facts",
    [Facts("command", "make test"), Facts("fetch", "https://example.com/"), Facts("mcp", "tracker.close")],
    ids=lambda facts: facts.effect,
)


@pytest.mark.parametrize(
    "facts",
    [
        Facts("read", "/app/notes.txt"),
        Facts("read", "/docs/notes.txt", "read_path"),
        Facts("read", "/app/AGENTS.md", protected=True),
        Facts("write", "/app/notes.txt"),
        Facts("command", "rm -r build", sandboxed=True),
        Facts("own", "tell_person"),
    ],
)
def test_ordinary_work_goes_ahead_even_after_a_strangers_words(facts):
    assert decide(facts, Policy(untrusted=True)).action == "allow"


@pytest.mark.parametrize(
    ("effect", "place", "credential", "reason"),
    [
        ("read", "outside", False, "read_paths can open"),
        ("read", "hidden", False, "Rota's own"),
        ("read", "folder", True, "holds keys"),
        ("read", "read_path", True, "holds keys"),
        ("write", "outside", False, "only place it may write"),
        ("write", "read_path", False, "only place it may write"),
        ("write", "hidden", False, "Rota's own"),
        ("write", "folder", True, "holds keys"),
    ],
)
def test_a_refusal_names_the_file_and_the_reason(effect, place, credential, reason):
    ruling = decide(Facts(effect, "/app/file", place, credential, protected=True), OPEN, YES)
    assert ruling.action == "refuse"
    assert ruling.why.startswith("/app/file ")
    assert reason in ruling.why


def test_only_the_person_allows_a_write_to_a_protected_path():
    assert decide(Facts("write", "make", protected=True), OPEN, YES).action == "wait"


@reaching_out
def test_reaching_out_goes_to_the_allowances_then_the_judge_then_the_person(facts):
    judged = Policy(has_judge=True)
    assert decide(facts, OPEN)[::2] == ("allow", "allow")
    assert decide(facts, judged).action == "judge"
    assert decide(facts, judged, YES) == ("allow", YES.why, "judge")
    assert decide(facts, judged, NO).action == decide(facts, Policy()).action == "wait"
    assert NO.why in decide(facts, judged, NO).why


@reaching_out
def test_after_a_strangers_words_the_judge_only_advises(facts):
    untrusted = OPEN._replace(untrusted=True)
    assert decide(facts, untrusted).action == "judge"
    assert decide(facts, untrusted, YES).action == "wait"
    assert YES.why in decide(facts, untrusted, YES).why


def test_neither_a_judge_nor_an_allowed_name_opens_a_private_address():
    assert decide(Facts("fetch", "https://example.com/", private=True), OPEN, YES).action == "wait"
