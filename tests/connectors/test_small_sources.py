"""The command, git and workflow sources, through a whole engine."""

import asyncio
import json

import pytest

from rota.core.errors import RotaError
from tests.support.repository import commit, make_repository, sh

pytestmark = pytest.mark.anyio


def watching(world, source):
    log = world.folder / "events"
    log.touch()
    return f"[workflow.job]\nwatch = {source}\ncommand = '(cat \"$ROTA_EVENT\"; echo) >> {log}'\n"


async def handled(world):
    await world.post("/workflows/job/poll")
    await world.settle()
    return [json.loads(line) for line in (world.folder / "events").read_text().splitlines()]


async def listed(world, *argv):
    source = f'{{ source = "command", existing = true, command = {json.dumps(argv)} }}'
    await world.start(f'[workflow.job]\ngather = {source}\ncommand = "true"')
    definition = world.engine.catalog.find("job")
    return (await world.engine.sources.check(definition.workflow.gather[0], definition, None)).items


async def test_lines_are_read_as_people_print_them(world, tmp_path):
    file = tmp_path / "lines"
    file.write_bytes(
        '\ufeff{"id": 1, "version": 2, "title": "a\u2028b"}\r\n\r\n {"id":"x","body":null,"n":0}'.encode()
    )
    first, second = await listed(world, "cat", str(file))
    assert (first.id, first.version, first.title) == ("1", "2", "a\u2028b")
    assert (second.id, second.body, second.fields) == ("x", "", {"n": 0})


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("""echo '{"id": 1}'; echo; echo Done""", "Line 3 of what sh printed is not JSON"),
        ("echo '[]'", "Line 1 .* not a JSON object"),
        ("""echo '{"id": null}'""", 'has no "id"'),
        ("echo '" + '{"a":' * 99 + "1" + "}" * 99 + "'", "nested more than 50 deep"),
        ("""echo '{"id": 1}'; echo No network >&2; exit 3""", "exited with code 3. No network"),
        ("yes", "more than 16 MiB"),
    ],
)
async def test_a_program_that_misbehaves_fails_the_whole_check(world, script, words):
    with pytest.raises(RotaError, match=words):
        await listed(world, "sh", "-c", script)


async def test_a_program_that_hangs_is_stopped_after_a_minute(world):
    checking = asyncio.create_task(listed(world, "sleep", "600"))
    await world.clock.until_alarm_in(60)
    world.clock.advance(60)
    with pytest.raises(RotaError, match="more than a minute"):
        await checking


@pytest.mark.parametrize("scheme", ["", "file://"])
async def test_commits_between_two_checks_are_one_event_with_all_their_paths(world, tmp_path, scheme):
    repo = make_repository(tmp_path / "app")
    sh(repo, f"git config diff.external 'touch {tmp_path}/planted'; git config core.fsmonitor false")
    await world.start(watching(world, f'{{ source = "git", repo = "{scheme}{repo}" }}'))
    assert await handled(world) == []
    for name in ("'a b'", "é", "c"):
        newest = commit(repo, f"echo 1 > {name}")
    [event] = await handled(world)
    assert (event["id"], event["version"], event["title"]) == ("main", newest, "Change")
    assert (event["author"], event["paths"]) == ("Person <person@example.org>", ["a b", "c", "é"])
    assert len(await handled(world)) == 1
    assert not (tmp_path / "planted").exists()


@pytest.mark.parametrize("scheme", ["", "file://"])
async def test_a_misspelt_branch_is_named(world, tmp_path, scheme):
    repo = make_repository(tmp_path / "app")
    await world.start(watching(world, f'{{ source = "git", repo = "{scheme}{repo}", branch = "mian" }}'))
    with pytest.raises(Exception, match="no branch 'mian'"):
        await handled(world)


async def test_a_repository_that_is_not_there_is_named(world, tmp_path):
    await world.start(watching(world, f'{{ source = "git", repo = "{tmp_path}/gone" }}'))
    with pytest.raises(Exception, match=r"gone\. Correct the path"):
        await handled(world)


async def test_a_follower_gets_what_each_success_printed(world):
    leader = '[workflow.first]\ncommand = "echo one; echo two"\n'
    await world.start(leader + watching(world, '{ source = "workflow", name = "first" }'))
    assert await handled(world) == []
    for _ in range(2):
        await world.run("first")
        events = await handled(world)
    assert [(each["outcome"], each["body"]) for each in events] == [("success", "one\ntwo\n")] * 2


async def test_a_failure_is_followed_only_once_its_retries_are_spent(world):
    leader = '[workflow.first]\ncommand = "echo broken; exit 3"\nretries = 1\n'
    await world.start(leader + watching(world, '{ source = "workflow", name = "first", on = "failure" }'))
    await handled(world)
    await world.run("first")
    assert await handled(world) == []
    retry = (await world.runs("first"))[-1]
    world.clock.advance(5)
    await world.ended(retry["id"])
    [event] = await handled(world)
    assert (event["id"], event["outcome"], event["exit_code"]) == (str(retry["id"]), "failed", 3)
