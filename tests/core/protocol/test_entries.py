from msgspec import json

from rota.core.protocol.entries import Decision, Entry, Message, Reply, Result, ToolCall, unanswered_calls

A, B = ToolCall("a", "search", {}), ToolCall("b", "search", {})


def test_a_call_that_was_allowed_but_has_no_result_is_still_open():
    entries = [Reply("", "local", (A, B)), Result("a", "search", ""), Decision("b", True, "policy")]
    assert unanswered_calls(entries) == [B]


def test_an_id_used_again_is_not_answered_by_its_earlier_result():
    assert unanswered_calls(
        [Reply("", "local", (A,)), Result("a", "search", ""), Reply("", "local", (A,))]
    ) == [A]


def test_a_later_message_abandons_open_calls():
    assert unanswered_calls([Reply("", "local", (A,)), Message("Never mind.", "person")]) == []


def test_a_stored_entry_stays_readable():
    stored = b'{"kind":"reply","text":"","model":"local","calls":[{"id":"a","tool":"search","arguments":{}}]}'
    assert json.decode(stored, type=Entry) == Reply("", "local", (A,))
