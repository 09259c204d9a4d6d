import pytest
from pydantic_ai.usage import RequestUsage

from rota.agent.models.prices import bill, highest_rates
from rota.core.protocol.messages import Grant, MayCall, Reserve, Settle
from rota.core.protocol.spec import ModelSpec, Price
from rota.core.providers import PROVIDERS
from tests.agent.daemon_side import spec_for
from tests.support.model_server import APIS, Step, calls, says, stalls

USED = RequestUsage(input_tokens=10_000, cache_read_tokens=6_000, cache_write_tokens=3_000, output_tokens=500)


def named(name="any", **details):
    return ModelSpec("label", "anthropic", name, "http://127.0.0.1", **details)


@pytest.mark.parametrize(
    ("model", "cost", "dearest_input"),
    [
        (named(price=Price(3, 15)), 0.03975, 3.75),
        (ModelSpec("label", "openai-chat", "any", "http://127.0.0.1", price=Price(3, 15)), 0.0375, 3),
        (named(price=Price(3, 15, cache_read=0.3, cache_write=3.75)), 0.02355, 3.75),
        (named("claude-sonnet-4-5", provider="anthropic"), 0.02355, 3.75),
        (named("claude-sonnet-4-5", provider="anthropic", price=Price(1, 15, cache_read=0)), 0.01225, 1.25),
    ],
)
def test_cached_tokens_are_charged_at_their_own_rates(model, cost, dearest_input):
    assert bill(model, USED).cost == pytest.approx(cost)
    rates = highest_rates(model, 10_000, 500)
    assert (rates.input, rates.output) == pytest.approx((dearest_input / 1e6, 15 / 1e6))


@pytest.mark.parametrize(
    "model", [named("gpt-4o"), named("gpt-4o", provider="ollama"), named("unheard-of", provider="openai")]
)
def test_an_unknown_price_is_not_called_free(model):
    assert bill(model, USED).cost is None
    assert highest_rates(model, 10_000, 500) is None


def test_every_providers_usual_model_has_a_price():
    usual = {name: provider.usual_model for name, provider in PROVIDERS.items() if provider.usual_model}
    assert all(bill(named(name, provider=provider), USED).cost for provider, name in usual.items())


@pytest.mark.parametrize("api", APIS)
def test_a_turn_is_charged_for_what_the_server_counted(runner, model, folder, api):
    model.script(says("Milk.", input_tokens=1000, cached=600, output_tokens=50))
    [settle] = runner.turn(spec_for(model, folder, api, price=Price(3, 15, cache_read=0.5))).all(Settle)
    assert settle.cost == pytest.approx((400 * 3 + 600 * 0.5 + 50 * 15) / 1e6)


def test_a_reservation_covers_text_that_takes_a_token_for_every_byte(runner, model, folder):
    (folder / "dense.txt").write_text("語" * 5000)
    dense = [calls("read_file", path="dense.txt"), says("Dense.")]
    model.otherwise(lambda request: dense.pop(0).but(input_tokens=len(request.raw)))
    turn = runner.turn(spec_for(model, folder))
    for reserve, settle in zip(turn.all(Reserve), turn.all(Settle), strict=True):
        assert settle.usage.input <= reserve.input_tokens < 2 * settle.usage.input


def test_a_server_that_reports_no_usage_leaves_the_reservation_charged(runner, model, folder):
    model.script(says("Milk.", input_tokens=None))
    turn = runner.turn(spec_for(model, folder, price=Price(3, 15)))
    [settle] = turn.all(Settle)
    assert (turn.ended.outcome, settle.cost) == ("success", None)
    assert settle.usage.input > 100  # Estimated, so that a limit in tokens still holds.


def allowing(tokens):
    return lambda message: isinstance(message, Reserve) and Grant(1, tokens)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "endless",
    [
        stalls(*["word "] * 2000),
        stalls("So", "on").but(thought="Hmm. " * 2000),
        Step(calls=(("list_files", {"glob": "*" * 100}),) * 50),
    ],
    ids=["text", "reasoning", "calls"],
)
def test_a_server_that_ignores_the_allowance_is_hung_up_on(runner, model, folder, api, endless):
    model.script(endless)
    turn = runner.turn(spec_for(model, folder, api), instead=allowing(100))
    assert turn.ended.outcome == "limited"
    assert "went past the 100 tokens allowed" in turn.ended.why
    assert len(turn.streamed) <= 400
    assert (turn.all(MayCall), len(model.requests)) == ([], 1)


def test_tokens_that_were_never_streamed_are_charged_in_full_and_end_the_turn(runner, model, folder):
    model.script(calls("list_files").but(input_tokens=1, output_tokens=1_000_000))
    turn = runner.turn(spec_for(model, folder, price=Price(0, 15)), instead=allowing(100))
    assert (turn.ended.outcome, turn.all(Settle)[0].cost, turn.all(MayCall)) == ("limited", 15, [])


def test_a_reply_that_uses_exactly_its_allowance_succeeds(runner, model, folder):
    model.script(says(*["ab "] * 100, output_tokens=100))
    assert runner.turn(spec_for(model, folder), instead=allowing(100)).ended.outcome == "success"


@pytest.mark.parametrize(
    "counts", [{"output_tokens": -(10**6)}, {"cached": -(10**6)}, {"input_tokens": 10**19}], ids=str
)
def test_counts_that_cannot_be_true_leave_the_reservation_charged(runner, model, folder, counts):
    model.script(says("Milk.", **counts))
    turn = runner.turn(spec_for(model, folder, price=Price(3, 15, cache_read=0.3)))
    [settle] = turn.all(Settle)
    assert (turn.ended.outcome, settle.cost) == ("success", None)


def test_cached_tokens_that_a_server_leaves_out_of_the_input_are_added(runner, model, folder):
    model.script(says("Milk.", input_tokens=100, cached=5000, output_tokens=10))
    [settle] = runner.turn(spec_for(model, folder, price=Price(3, 15, cache_read=0.3))).all(Settle)
    assert (settle.usage.input, settle.cost) == (5100, pytest.approx(0.00195))
