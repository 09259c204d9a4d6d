import pytest
from textual.events import Key

pytestmark = pytest.mark.anyio


async def test_a_held_key_runs_a_workflow_once(rota, open_tui):
    rota.write('[workflow.job]\ncommand = "true"\n[workflow.other]\ncommand = "true"')
    async with open_tui(rota.start()) as person:
        await person.press("2")
        await person.sees("r run now")
        first, *repeats = (Key("r", "r") for _ in range(4))  # A key's time is when it was made.
        person.app.post_message(first)
        await person.sees("✓ success")
        for key in repeats:
            person.app.post_message(key)
        person.bursts("down", "r")
        await person.until(lambda: rota.client.get("runs", workflow="other"))
    assert [run["workflow"] for run in rota.client.get("runs")] == ["other", "job"]


async def test_a_review_that_changes_while_it_is_selected_must_be_chosen_again(reviewer, counter, open_tui):
    async with open_tui(reviewer) as person:
        await person.sees("│ Looks fine.")
        reviewer.client.patch("outbox", "o1", body="Changed elsewhere.")
        await person.sees("o1 has changed", "Nothing is selected")
        await person.press("P", "down")
        await person.sees("│ Changed elsewhere.")
        assert reviewer.client.get("outbox", "o1")["state"] == "held"
        await person.press("P")
        await person.sees("was posted")
    assert counter.bodies() == ["Changed elsewhere."]
