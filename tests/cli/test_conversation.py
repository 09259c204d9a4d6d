import json
import signal
import sqlite3
from contextlib import closing

import pytest

from rota.cli.main import main
from rota.client import api, http
from tests.support.daemon import until
from tests.support.model_server import calls, says, stalls


def test_a_task_by_hand_is_answered_undone_repeated_archived_and_deleted(agent, model, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    model.script(calls("write_file", path="plan.md", content="Bake.\n"), says("Planned."))
    asked = agent("ask", "-", "--workdir", ".", "--wait", input="\ufeffPlan my day.\r\n", cwd=notes)
    assert "Planned." in asked.stdout
    assert "Task 1" in asked.stderr
    assert (notes / "plan.md").read_text() == "Bake.\n"
    assert "│ +Bake." in agent("show", 1).stdout

    assert "wrote to plan.md." in agent("undo", 1, "--all", "plan.md").stdout
    assert not (notes / "plan.md").exists()
    model.script(says("As you wish."))
    assert agent.json("say", 1, "No baking.", "--wait")["outcome"] == "success"
    assert "Planned." in model.requests[-1].text

    agent("repeat", 1, "--name", "plan", "once on 2090-03-01 at 9am", "--run-cost", "1")
    keys = agent.json("describe", "plan")["keys"]
    assert (keys["prompt"].strip(), keys["workdir"], keys["run_cost"]) == ("Plan my day.", str(notes), 1)
    model.script(says("The same again."))
    agent("trigger", "plan", "--wait")
    latest = agent("show", "plan").stdout
    assert "As you wish." in agent(*latest.rpartition("Earlier runs: rota ")[2].split()).stdout

    spend = agent.json("spend", "--days", 2)
    assert spend["cost"] == pytest.approx(len(model.requests) * 0.00045)
    assert "(by hand)" in agent("spend").stdout
    exported = [json.loads(line) for line in agent("export", "plan").stdout.splitlines()]
    assert "No baking." in json.dumps(exported)
    agent("backup", cwd=notes)
    with closing(sqlite3.connect(next(notes.glob("rota-*.db")))) as copy:
        assert copy.execute("SELECT count(*) FROM tasks").fetchone() == (1,)

    agent("archive", "plan")
    assert agent.json("tasks") == []
    assert [task["id"] for task in agent.json("tasks", "--archived")] == [1]
    agent("archive", 1, "--undo")
    assert [task["id"] for task in agent.json("tasks")] == [1]
    model.otherwise(says("Here again."))
    agent("archive", 1)
    assert "unarchived the task" in agent("say", 1, "Come back.", "--wait").stdout
    assert agent.json("jobs")[0]["state"] == "paused"
    agent("delete", 1)
    assert agent.json("tasks") == agent.json("jobs") == []


def test_a_limit_stops_a_task_until_it_is_lifted_and_ctrl_c_stops_only_the_waiting(agent, model):
    model.script(calls("list_files", path="."), calls("search", pattern="more"))
    ended = agent.json("ask", "Look around.", "--tool-calls", 1, "--time", "45m", "--wait", exits=1)
    assert ended["outcome"] == "limited"
    limits = agent.json("limits", 1, "--tool-calls", "none", "--spend", "$2.50")["limits"]
    assert limits == {"tool_calls": None, "tokens": None, "actions": None, "time": 2700, "spend": 2.5}
    assert "$2.50" in agent("limits", 1).stdout

    model.otherwise(stalls("Thinking it over.\n" * 100))
    waiting = agent.spawn("say", 1, "Go on.", "--wait")
    assert "Thinking" in waiting.stdout.readline()
    waiting.send_signal(signal.SIGINT)
    assert "`rota stop 1`" in waiting.communicate()[1]
    assert agent.json("tasks")[0]["state"] == "running"
    agent("stop", 1)
    until(lambda: agent.client.get("tasks")[0]["state"] == "idle")


def test_a_request_in_flight_when_the_daemon_is_killed_stays_charged(agent, model):
    model.script(stalls())
    agent("ask", "Think hard.", "--spend", 1)
    [request] = model.wait_for_requests(1)
    agent.stop(signal.SIGKILL)
    agent.start()

    most_output = request.body.get("max_completion_tokens") or request.body["max_tokens"]
    assert most_output * 15 / 1e6 < agent.json("spend")["cost"] <= 1
    assert agent.json("tasks")[0]["totals"]["cost"] == pytest.approx(agent.json("spend")["cost"])


def test_what_cannot_be_asked_starts_no_task(agent):
    assert "empty" in agent("ask", "-", exits=1).stderr
    assert "1 MiB" in agent("ask", "-", input="x" * 2**21, exits=1).stderr
    assert "soon" in agent("ask", "Hello.", "--time", "soon", exits=1).stderr
    assert "no task 7" in agent("stop", 7, exits=1).stderr
    assert agent.json("tasks") == []


def test_waiting_for_an_agent_puts_no_limit_on_its_silence(agent, model, monkeypatch):
    timeouts = []

    def exchange(_, request, timeout):
        if b"?" in request.split()[1]:
            timeouts.append(timeout)
        return http.exchange(str(agent.paths.socket), request, timeout)

    monkeypatch.setattr(api, "exchange", exchange)
    model.otherwise(says("Done."))
    agent("add", "job", "--prompt", "Think.")
    assert main(["trigger", "job", "--wait"]) == main(["say", "job", "Go on.", "--wait"]) == 0
    assert timeouts == [None] * 4  # Each follows the output, then asks how it ended.


def test_a_new_task_with_a_limit_of_zero_is_refused(agent):
    for flag in ("--spend", "--tool-calls", "--time"):
        assert "limit of 0" in agent("ask", "Go.", flag, "0", exits=1).stderr
    assert agent.json("tasks") == []


def test_repeat_does_not_ignore_a_new_name_for_a_workflows_task(agent, model):
    model.script(says("Done."))
    agent("ask", "Go.", "--wait")
    agent("repeat", 1, "--name", "plan", "once on 2090-03-01 at 9am")
    assert "rota rename plan other" in agent("repeat", 1, "--name", "other", "@daily", exits=1).stderr
    assert "2090" in agent.json("describe", "plan")["keys"]["schedule"]
