"""Redaction changes what is kept and shown, never what is done."""

import json

import pytest

from tests.engine.turns.test_questions import outside
from tests.sandbox.trials import require_sandbox
from tests.support.model_server import calls, says

TOKEN = "ghp_Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"


@pytest.fixture
def start(world, agent):
    async def start(variables, more="", **table):
        (world.folder / "job.env").write_text(variables)
        await world.start(agent(f'env_file = "{world.folder}/job.env"\n{more}', **table))

    return start


@pytest.fixture
def logs(project):
    (project / "logs").mkdir()
    for name in ("production.log", "access.log", "debug.log"):
        (project / "logs" / name).touch()
    return lambda: sorted(path.name for path in (project / "logs").iterdir())


def stored(world):
    return "\n".join(world.engine.store.db.iterdump())


@pytest.mark.parametrize("name", ["NODE_ENV", "DB_PASSWORD"])
async def test_removing_the_production_logs_spares_the_others(world, model, start, logs, name):
    require_sandbox()
    model.script(calls("shell", command="rm -f logs/production*"), says("Done"))
    await start(f"{name}=production")
    assert (await world.run("job"))["outcome"] == "success"
    assert logs() == ["access.log", "debug.log"]
    assert ("logs/production" in stored(world)) == (name == "NODE_ENV")


async def test_calls_that_wait_overnight_run_as_written_though_the_store_holds_no_secret(
    world, model, start, logs, project
):
    note = calls("write_file", path="done.txt", content="production is clean")
    model.script(outside("rm -f logs/production*") + note, says("Done"))
    await start("DB_PASSWORD=production")
    await world.trigger("job")
    need = await world.question()
    assert need["words"] == "Run rm -f logs/[redacted]*"
    await world.restart(away=8 * 3600)
    await world.post(f"/needs/{need['id']}/allow")
    assert (await world.ended(1))["outcome"] == "success"
    assert logs() == ["access.log", "debug.log"]
    assert (project / "done.txt").read_text() == "production is clean"
    assert "production" not in stored(world)


@pytest.mark.parametrize("lost", ["the secret", "the original"])
async def test_a_waiting_call_that_cannot_be_had_as_written_is_not_run(world, model, start, logs, lost):
    model.script(outside("rm -f logs/production*"), says("Done"))
    await start("DB_PASSWORD=production")
    await world.trigger("job")
    need = await world.question()
    if lost == "the secret":
        (world.folder / "job.env").write_text("DB_PASSWORD=something-else")
    else:  # As an earlier Rota stored it.
        with world.engine.store.transaction() as db:
            db.execute("UPDATE entries SET body = json_remove(body, '$.calls[0].verbatim')")
    await world.post(f"/needs/{need['id']}/allow")
    await world.ended(1)
    assert len(logs()) == 3
    assert "Make the call again" in model.requests[1].text


async def test_allow_is_matched_against_the_command_as_written(world, model, start, logs):
    model.script(outside("rm logs/production.log"), says("Done"))
    await start("DB_PASSWORD=production", 'allow = ["rm logs/production.log"]')
    await world.trigger("job")
    await world.settle()
    assert logs() == ["access.log", "debug.log"]


async def test_a_command_dressed_as_a_private_key_is_shown_whole_when_it_asks(world, model, start):
    model.script(outside(f"echo '-----BEGIN PRIVATE KEY-----'; touch hidden; echo {'A' * 20}"))
    await start("")
    await world.trigger("job")
    assert "touch hidden" in json.dumps(await world.question())


async def test_a_file_gets_what_was_written_even_if_it_looks_like_a_key(world, model, start, project):
    content = f".sk-circle-bounce-animation-delay {{}}\n/* {TOKEN} */\n"
    model.script(
        calls("write_file", path="a.css", content=content), calls("read_file", path="a.css"), says("Done")
    )
    await start("")
    await world.run("job")
    assert (project / "a.css").read_text() == content
    assert model.requests[2].body["messages"][-1]["content"] == content.replace(TOKEN, "ghp_[redacted]")
    assert TOKEN not in json.dumps(await world.get("/tasks/job"))


async def test_the_model_reads_the_persons_words_unchanged_in_later_turns_and_after_a_compaction(
    world, model, start
):
    words = "Never touch production. Use staging."
    crowded = calls("list_files").but(input_tokens=25_000)
    model.script(says("Done"), calls("list_files"), crowded, says("Notes"), says("Done"), says("Done"))
    await start("NODE_ENV=production\nDEPLOY_PASSWORD=staging")
    await world.run("job")
    await world.say("job", words)
    await world.restart()
    await world.say("job", "Thanks")
    assert "Notes" in model.requests[-1].text
    assert [words in request.text for request in model.requests[1:]] == [True] * 5
    assert "staging" not in stored(world)


async def test_source_that_names_ordinary_settings_is_read_as_it_is(world, model, start, project):
    (project / "db.py").write_text("connect('localhost', 'postgres', 'x7kQ9zLm')\n")
    model.script(calls("read_file", path="db.py"), says("Done"))
    await start("DB_HOST=localhost\nDB_USER=postgres\nDB_LOGIN=x7kQ9zLm")
    await world.run("job")
    assert "connect('localhost', 'postgres', '[redacted]')" in model.requests[1].text


async def test_a_command_does_not_write_back_the_mark_that_the_agent_read(world, model, start, project):
    (project / "db.py").write_text("password = 'x7kQ9zLm'\n")
    rewrite = outside("echo \"password = '[redacted]'\" > db.py")
    model.script(calls("read_file", path="db.py"), rewrite, says("Done"))
    await start("DB_PASSWORD=x7kQ9zLm")
    await world.trigger("job")
    await world.settle()
    assert "could take the place of a real secret" in model.requests[2].text
    assert (project / "db.py").read_text() == "password = 'x7kQ9zLm'\n"


async def test_a_task_that_is_put_on_a_schedule_keeps_its_prompt_as_written(world, model, start):
    model.otherwise(says("Done"))
    await start("")
    asked = await world.post("/tasks", message=f"Check {TOKEN}.")
    await world.get(f"/turns/{asked['turn']}", wait=1)
    await world.post(f"/tasks/{asked['task']}/repeat", name="daily", keys={"schedule": "daily at 9am"})
    assert world.engine.catalog.find("daily").workflow.prompt == f"Check {TOKEN}."


async def test_an_export_holds_no_key_that_was_in_a_prompt_or_a_waiting_call(world, model, start):
    model.script(outside(f"echo {TOKEN}"))
    await start("")
    await world.post("/tasks", message=f"Check {TOKEN}.")
    await world.question()
    exported = await world.http.get("/export")
    assert TOKEN in stored(world)
    assert (TOKEN in exported.text, exported.text.count("ghp_[redacted]") >= 4) == (False, True)
