import signal

import pytest

from tests.support.model_server import calls, says, stalls

pytestmark = pytest.mark.anyio


def run(agent):
    (started,) = agent.client.post("workflows", "brief", "trigger")["runs"]
    agent.client.get("runs", started["id"], wait=1)


async def test_a_task_opens_at_its_latest_run_and_streams_the_answer_to_a_reply(agent, model, open_tui):
    markup = "[link=https://example.com]x[/link] [@click=app.quit]y[/]"
    for answer in ("Monday was calm.", f"Tuesday {markup}"):
        model.script(says(answer))
        run(agent)
    async with open_tui(agent) as person:
        await person.press("2")
        await person.sees("▌brief")
        await person.press("enter")
        await person.sees("Run 2", f"Tuesday {markup}", "e earlier", without="Run 1")
        await person.press("e")
        await person.sees("Run 1", "Monday was calm.", without="e earlier")

        model.script(calls("shell", command="date", outside_sandbox=True), stalls("Half a thou"))
        await person.press("i", *"q 1", "ctrl+j", "x", "enter")
        await person.sees("q1 needs you", "│ date")
        assert "q 1\nx" in model.requests[-1].text
        await person.press("escape", "n")
        await person.sees("▌q1")
        await person.press("a", "2")
        await person.sees("Half a thou▍")
        await person.press("x", "y")
        await person.sees("· idle")

        agent.stop()
        await person.press("i", *"keep", "enter", "escape", "escape")
        agent.start()
        await person.sees("Connected.")
        await person.press("enter")
        await person.sees("Run 2", "keep")


async def test_a_long_run_is_read_back_whole_and_a_late_answer_lands_nowhere_else(agent, model, open_tui):
    steps = [calls("write_file", path=f"note{number}", content="x") for number in range(60)]
    model.script(*steps, says("All written."), says("Another matter."))
    run(agent)
    other = agent.client.post("tasks", message="And this?")
    agent.client.get("turns", other["turn"], wait=1)
    async with open_tui(agent) as person:
        await person.press("5")
        await person.sees("▌2", "Another matter.")
        agent.daemon.send_signal(signal.SIGSTOP)
        await person.press("enter", "escape", "j", "enter")
        agent.daemon.send_signal(signal.SIGCONT)
        await person.sees("Task 1", "All written.", "e earlier", without="Another matter.")
        await person.press("e")
        await person.sees("write_file", without="e earlier")
        shown = [getattr(block, "text", "") for block in person.app.screen._blocks()]
        assert [text for text in shown if text.startswith("write_file")] == [
            f"write_file note{number}" for number in range(60)
        ]
