import pytest
from textual.events import Paste

from tests.support.model_server import calls, says

pytestmark = pytest.mark.anyio


async def test_an_edit_outlasts_a_refusal_and_an_absent_daemon_and_is_what_gets_posted(
    reviewer, counter, open_tui
):
    async with open_tui(reviewer) as person:
        await person.sees("│ Looks fine.", "e edit")
        person.bursts("e", "ctrl+k", "ctrl+s")
        await person.sees("The text is empty", "ctrl+s save")

        reviewer.stop()
        await person.sees("Rota is not running")
        person.bursts(*"q1x", "backspace", "enter", *"時計", "ctrl+s")
        await person.sees("Your edit of o", "is kept", "時計")
        reviewer.start()
        await person.sees("Connected.")
        person.bursts("!", "escape", "P")
        await person.sees("is not saved")
        person.bursts("n", "e")
        await person.sees("時計!", "ctrl+s save")
        await person.press("ctrl+s")
        await person.sees("│ 時計!", "Edited by you")
        assert counter.bodies() == []
        await person.press("P")
        await person.sees("Nothing needs you.")
        await person.until(counter.bodies)
        assert not any(person.app.unsent.values())
    assert counter.bodies() == ["q1\n時計!"]


async def test_a_task_is_started_in_a_folder_after_a_wrong_one_was_refused(
    agent, model, open_tui, tmp_path, monkeypatch
):
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path)
    model.script(calls("write_file", path="note", content="x"), says("It is written."))
    async with open_tui(agent) as person:
        await person.sees("Nothing needs you.")
        person.bursts("N", *"q 1", "enter", *"Write.", "tab", *"apq", "ctrl+s")
        await person.sees("There is no folder", "Your new task is kept.")
        await person.press("escape", ":")
        await person.sees("New task (N)")
        await person.press("enter")
        await person.sees("Write.", "Folder    apq")
        person.bursts("tab", "backspace", "p", "ctrl+s", "ctrl+s")
        await person.sees("Task 1", "It is written.")
        await person.press("N")
        await person.sees("What should the agent do?", "Folder    app")
        person.app.post_message(Paste("line\n" * 40 + "The end."))
        await person.sees("The end.")
        await person.press("ctrl+z")
        await person.sees("What should the agent do?")
    assert "q 1\nWrite." in model.requests[0].text
    assert (tmp_path / "app" / "note").read_text() == "x"
    assert len(agent.client.get("tasks")) == 1


async def test_a_reason_to_deny_is_kept_while_the_daemon_is_away(agent, model, open_tui):
    model.script(calls("shell", command="date", outside_sandbox=True), says("Very well."))
    agent.client.post("workflows", "brief", "trigger")
    agent.question()
    async with open_tui(agent) as person:
        await person.sees("w deny with why")
        agent.stop()
        await person.sees("Rota is not running")
        person.bursts("w", *"Use the calendar", "enter")
        await person.sees("Your reason to deny q1 is kept.")
        agent.start()
        await person.sees("Connected.")
        await person.press("w")
        await person.sees("Use the calendar")
        await person.press("enter")
        await person.sees("Nothing needs you.", "1 succeeded")
    assert "Use the calendar" in model.requests[-1].text


@pytest.mark.parametrize("goes_back", [False, True])
async def test_an_unsaved_edit_outlasts_a_new_commit(reviewer, counter, open_tui, goes_back):
    async with open_tui(reviewer) as person:
        await person.sees("│ Looks fine.")
        person.bursts("e", *"Mine. ", *["escape"] * goes_back)
        await person.until(lambda: "Mine. " in person.app.unsent.get("edit of o1", ""))
        counter.offer("b")
        reviewer.client.post("workflows", "reviews", "poll")
        if not goes_back:
            await person.until(lambda: [need["id"] != "o1" for need in person.app.needs] == [True])
            await person.press("ctrl+s")
        await person.sees("Needs you (2)")
        await person.press("home")
        await person.sees("│ Mine. Looks fine.", "newer answer came")
    assert counter.bodies() == []
