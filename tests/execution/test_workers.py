import base64
import json
import re
import signal
import uuid

from tests.execution.conftest import held_open, is_gone, pids
from tests.support.daemon import until
from tests.support.model_server import calls, held, says


def test_runs_wait_visibly_and_then_spread_over_both_workers(team):
    gates = [held_open(team, name) for name in ("first", "second")]
    runs = [team.trigger(name) for name in ("first", "second")]
    assert {(run["outcome"], run["words"]) for run in runs} == {("queued", "Waits for a worker")}
    until(lambda: re.search("No worker.*2 runs waiting", team.rota("status").stdout))
    assert "still waiting for a worker" in team.trigger("first")["words"]

    team.worker("ash"), team.worker("elm")
    until(lambda: all(map(pids, gates)))
    until(lambda: "ash (1 run) and elm (1 run)" in team.rota("status").stdout)
    for gate in gates:
        gate.write_text("through\n")
    assert {(run["outcome"], run["worker"]) for run in map(team.ended, runs)} == {
        ("success", "ash"),
        ("success", "elm"),
    }
    assert team.rota("logs", "second").stdout == "through\n"
    assert "(on " in team.rota("runs").stdout


def test_a_command_has_the_workers_folders_and_secrets_and_temporal_sees_none_of_it(team, temporal):
    (team.home("ash") / "work").mkdir()
    (team.home("ash") / "app.env").write_text("API_TOKEN=only-the-worker-has-this\n")
    team.worker("ash")
    show = 'pwd; echo $API_TOKEN $ROTA_WORKFLOW; cat "$ROTA_PRECHECK"; exit 3'
    team.add("job", command=show, precheck="echo checked", workdir="~/work", env_file="~/app.env")
    printed = team.rota("trigger", "job", "--wait", exits=3).stdout
    assert printed == f"checked\n{team.home('ash')}/work\n[redacted] job\nchecked\n"

    team.add("lost", command="true", workdir="~/nowhere")
    assert f"no folder {team.home('ash')}/nowhere" in team.ended(team.trigger("lost"))["words"]
    team.add("flood", command="head -c 200000000 /dev/zero | tr '\\0' x; echo; echo the end")
    assert team.rota("trigger", "flood", "--wait").stdout.endswith("the end\n")

    listed = json.loads(temporal("workflow", "list", "--query", f"TaskQueue = '{team.queue}'").stdout)
    history = "".join(
        temporal("workflow", "show", "-w", each["execution"]["workflowId"]).stdout for each in listed
    )
    payloads = {base64.b64decode(data).decode() for data in re.findall(r'"data": "(.+?)"', history)}
    assert payloads
    assert all(re.fullmatch('"rota-[0-9a-f]{32}"', each) for each in payloads)


def test_stop_and_timeout_end_the_process_on_the_worker(team):
    gate = held_open(team, "job")
    team.worker("ash")
    run = team.trigger("job")
    (pid,) = until(lambda: pids(gate))
    team.rota("stop", "job")
    assert team.ended(run)["outcome"] == "cancelled"
    assert is_gone(pid)
    team.rota("edit", "job", "--timeout", "1s")
    team.rota("trigger", "job", "--wait", exits=124)


def test_a_question_frees_its_worker_and_its_call_happens_once_on_another(team, tmp_path):
    tally = tmp_path / "tally"
    team.model.script(
        calls("shell", command=f"echo $WHO >> {tally}", outside_sandbox=True), says("Counted."), says("Yes.")
    )
    team.add("count", prompt="Count.", workdir=str(team.home("shared")))
    team.add("other", command="true")
    first = team.worker("ash", WHO="ash")
    run, question = team.trigger("count"), team.rota.question()
    assert team.ended(team.trigger("other"))["outcome"] == "success"

    first.terminate()
    assert first.wait(60) == 0
    team.rota("allow", question["id"])
    until(lambda: team.rota.client.get("runs", run["id"])["words"].startswith("Waits for a worker"))
    team.worker("elm", WHO="elm")
    ended = team.ended(run)
    assert (ended["outcome"], ended["worker"], ended["cost"] > 0) == ("success", "elm", True)
    assert tally.read_text() == "elm\n"
    assert "Yes." in team.rota("say", "count", "Are you sure?", "--wait").stdout
    assert re.findall(r"Working on (\w+)", team.rota("show", "count").stdout) == ["ash", "elm", "elm"]


def test_a_cap_holds_across_two_workers_that_spend_at_once(team):
    def endless(_=None):
        step = calls("write_file", path=f"{uuid.uuid4()}.txt", content="More.")
        return step.but(input_tokens=1000, output_tokens=500)

    firsts = held(endless()), held(endless())
    team.model.script(*firsts)
    team.model.otherwise(endless)
    team.rota.client.patch("settings", keys={"day_cost": 0.3})
    for name in ("ash", "elm"):
        team.add(f"{name}-job", prompt="Go on for ever.", run_cost=5)
        team.worker(name)
    runs = [team.trigger(f"{name}-job") for name in ("ash", "elm")]
    team.model.wait_for_requests(2)
    for step in firsts:
        step.release()
    ended = [team.ended(run) for run in runs]
    assert {(run["outcome"], run["worker"]) for run in ended} == {("limited", "ash"), ("limited", "elm")}
    assert all(run["cost"] for run in ended)
    assert ["day_cost" in run["words"] for run in ended] == [True, True], [run["words"] for run in ended]
    assert 0.2 < team.rota.json("spend")["cost"] <= 0.3


def test_a_killed_worker_interrupts_its_run_which_is_not_repeated(team):
    gate = held_open(team, "job")
    first = team.worker("ash")
    run = team.trigger("job")
    (orphan,) = until(lambda: pids(gate))
    first.kill()
    assert team.ended(run)["words"] == "Interrupted: its worker stopped or was cut off (on ash)"
    until(lambda: is_gone(orphan))
    team.worker("ash")
    team.add("later", command="true")
    assert team.ended(team.trigger("later"))["outcome"] == "success"
    assert pids(gate) == [orphan]


def test_every_run_is_accounted_for_once_through_restarts_of_temporal_and_the_daemon(team, temporal):
    going, waiting = held_open(team, "going"), held_open(team, "waiting")
    team.worker("ash")
    survivor = team.trigger("going")
    until(lambda: pids(going))
    temporal.kill()
    cut_off = team.trigger("waiting")
    assert "Temporal" in team.rota.client.get("queues")[0]["error"]
    temporal.start()
    going.write_text("through\n")
    assert team.ended(survivor)["outcome"] == "success"

    (pid,) = until(lambda: pids(waiting))
    queued = team.trigger("going")
    team.rota.stop(signal.SIGKILL)
    until(lambda: is_gone(pid))
    team.rota.start()
    until(lambda: len(pids(going)) == 2)
    going.write_text("through\n")
    assert [team.ended(run)["outcome"] for run in (cut_off, queued)] == ["interrupted", "success"]
    assert (len(team.rota.json("runs")), len(pids(going)), pids(waiting)) == (3, 2, [pid])


def test_a_worker_that_is_stopped_ends_its_run_first(team):
    gate, worker = held_open(team, "job"), team.worker("ash")
    run = team.trigger("job")
    (pid,) = until(lambda: pids(gate))
    worker.terminate()
    assert team.ended(run)["outcome"] == "interrupted"
    assert is_gone(pid)
    assert worker.wait(60) == 0
