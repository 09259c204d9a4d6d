import pytest

from rota.core.protocol.entries import Note, Reply
from rota.core.protocol.messages import Ended, Record, Reserve, Settle, Usage
from rota.core.protocol.spec import Price
from tests.agent.daemon_side import spec_for
from tests.support.model_server import APIS, ModelServer, breaks, calls, fails, says, stalls
from tests.support.ports import spare_port

every_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture
def closed_port():
    return spare_port()


def is_note(message):
    return isinstance(message, Record) and isinstance(message.entry, Note)


@every_api
def test_a_busy_server_is_tried_again_and_its_refusals_cost_nothing(runner, model, folder, api):
    model.script(calls("list_files"), fails(429), fails(503, "Overloaded."), says("Milk."))
    turn = runner.turn(spec_for(model, folder, api, price=Price(3, 15)))
    assert turn.ended == Ended("success")
    assert len(model.requests) == len(turn.all(Reserve)) == 4
    assert model.requests[1].raw == model.requests[3].raw
    assert turn.all(Settle)[1:3] == [Settle(2, Usage(), 0), Settle(3, Usage(), 0)]
    assert "(HTTP 503: Overloaded)" in turn.all(Note)[1].text


def test_the_wait_is_as_long_as_the_server_asks(runner, model, folder):
    model.script(fails(429, retry_after=1), says("Milk."))
    turn = runner.turn(spec_for(model, folder))
    assert turn.all(Note)[0].text.endswith("Trying again in 1 second.")


@every_api
def test_a_server_that_asks_for_hours_fails_the_turn_at_once(runner, model, folder, api):
    model.script(fails(429, retry_after=7200))
    ended = runner.turn(spec_for(model, folder, api)).ended
    assert ended.outcome == "failed"
    assert "a wait of 2 hours" in ended.why


@every_api
@pytest.mark.parametrize("broken", [breaks("It sa"), says("It sa", cut="end")], ids=["dropped", "ended"])
def test_a_broken_reply_is_voided_stays_charged_and_is_asked_for_again(runner, model, folder, api, broken):
    model.script(broken, says("Milk."))
    turn = runner.turn(spec_for(model, folder, api))
    assert turn.streamed == "Milk."
    assert [reply.text for reply in turn.all(Reply)] == ["Milk."]
    assert [settle.reservation for settle in turn.all(Settle)] == [2]


def test_no_sdk_resumes_a_reply_without_a_reservation(runner, model, folder):
    model.script(says("It sa", cut="end", resumable=True), says("Milk."))
    turn = runner.turn(spec_for(model, folder, "google"))
    assert len(model.requests) == len(turn.all(Reserve)) == 2
    assert turn.streamed == "Milk."


@every_api
def test_an_address_that_serves_something_else_is_named(runner, model, folder, api):
    model.otherwise(fails(202, "Welcome to my site."))
    ended = runner.turn(spec_for(model, folder, api)).ended
    assert ended.outcome == "failed"
    assert ended.why.startswith("The server of 'local' at 127.0.0.1")


@every_api
def test_a_model_that_times_out_every_time_fails_with_the_cause(runner, model, folder, api):
    model.script(stalls(), stalls("It"), stalls())
    turn = runner.turn(spec_for(model, folder, api, request_timeout=0.2))
    assert turn.ended.outcome == "failed"
    assert "was silent" in turn.ended.why
    assert "Gave up after 3 attempts" in turn.ended.why
    assert not turn.all(Settle)


@every_api
def test_a_server_that_comes_up_late_is_waited_for(runner, model, folder, api, closed_port):
    late = []

    def come_up(message):
        if is_note(message):
            late.append(ModelServer(closed_port).__enter__())
            late[0].script(says("Up now."))

    url = model.base_url(api).replace(model.url, f"http://127.0.0.1:{closed_port}")
    turn = runner.turn(spec_for(model, folder, api, base_url=url), instead=come_up)
    late[0].__exit__()
    assert turn.ended == Ended("success")
    assert turn.all(Settle)[0] == Settle(1, Usage(), None)


def test_a_server_that_is_down_is_named(runner, model, folder, closed_port):
    ended = runner.turn(spec_for(model, folder, base_url=f"http://127.0.0.1:{closed_port}/v1")).ended
    assert ended.outcome == "failed"
    assert f"127.0.0.1:{closed_port} could not be reached" in ended.why
    assert "Gave up after 5 attempts" in ended.why


@every_api
@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "refused the key"), (404, "does not know the model 'scripted'"), (400, "refused the request")],
)
def test_a_mistake_is_named_and_not_tried_again(runner, model, folder, api, status, cause):
    model.script(fails(status, "No good:\n\x1b[2J the-models-key"))
    ended = runner.turn(spec_for(model, folder, api, key="the-models-key")).ended
    assert ended.outcome == "failed"
    assert f"{cause} (HTTP {status}: No good: \\x1b[2J [redacted])" in ended.why
    assert len(model.requests) == 1


@every_api
def test_a_redirect_does_not_take_the_key_elsewhere(runner, model, folder, api):
    with ModelServer() as elsewhere:
        model.otherwise(lambda request: fails(307).but(headers={"Location": elsewhere.url + request.path}))
        assert runner.turn(spec_for(model, folder, api, key="the-models-key")).ended.outcome == "failed"
    assert not elsewhere.requests


@every_api
def test_a_key_pasted_with_a_stray_character_is_named_and_costs_nothing(runner, model, folder, api):
    turn = runner.turn(spec_for(model, folder, api, key="the-models\u200b-key"))
    assert turn.ended.outcome == "failed"
    assert "key" in turn.ended.why
    assert "unexpected" not in turn.ended.why
    assert not turn.all(Reserve)
