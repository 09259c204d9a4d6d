"""A command gets its inputs as they were, whatever is hidden in the record."""

import json

import pytest

TOKEN = "ghp_Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"
ITEM = {"id": f"deploy-{TOKEN}", "version": "the-models-key", "title": "staging", "note": "[secret:x]"}


@pytest.fixture
def env_file(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-models-key")
    (world.folder / "job.env").write_text("DEPLOY_PASSWORD=staging\n")
    return f'env_file = "{world.folder}/job.env"\n'


async def test_what_a_precheck_printed_reaches_the_command_byte_for_byte(world, env_file):
    (world.folder / "found").write_bytes(b"staging caf\xe9 " + TOKEN.encode())
    await world.start(f"""[workflow.job]\n{env_file}workdir = "{world.folder}"
precheck = "cat found"\ncommand = 'cmp found "$ROTA_PRECHECK"'""")
    assert (await world.run("job"))["outcome"] == "success"
    [log] = (path for path in world.paths.run_logs.rglob("*") if path.is_file() and path.suffix == ".log")
    assert log.read_bytes().startswith(b"[redacted] caf\xe9 ghp_[redacted]")


async def test_a_change_in_a_secret_is_a_change(world, env_file):
    await world.start(f"""[workflow.job]\nworkdir = "{world.folder}"
precheck = "cat found"\nrun_if = "changes"\ncommand = 'true'""")
    for token in (TOKEN, TOKEN + "2"):
        (world.folder / "found").write_text(token)
        assert (await world.run("job"))["outcome"] == "success"


async def test_gathered_items_reach_the_command_as_they_were(world, feed, env_file):
    feed.show(ITEM)
    copy = f'cp "$ROTA_GATHERED" {world.folder}/given'
    await world.start(
        f"[workflow.job]\n{env_file}gather = {feed.table(', existing = true')}\ncommand = '{copy}'"
    )
    await world.run("job")
    [item] = json.loads((world.folder / "given").read_text())
    assert item.items() >= ITEM.items()


async def test_an_event_reaches_the_command_as_it_was_and_again_at_a_retry(world, feed, env_file):
    await feed.start(feed.workflow(env_file, then="false"))
    await feed.poll(ITEM)
    await world.post("/needs/r1/allow")
    await world.settle()
    assert feed.handled(*ITEM) == [tuple(ITEM.values())] * 2
    assert "the-models-key" not in str(world.engine.store.db.execute("SELECT item FROM events").fetchall())
