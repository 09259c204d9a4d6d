import asyncio

import psutil
import pytest

from rota.core.actors import Actor, Level
from rota.engine.services import log as service_log
from tests.support.world import ApiError

IDLE = '[service.web]\ncommand = "echo up; exec sleep 600"\n'


async def web(world, *states):
    """Wait until it is in one of these states."""
    while True:
        changed = world.engine.services.changed.next()
        (service,) = await world.get("/services")
        if service["state"] in states:
            return service
        await changed


async def printed(world, text):
    seen = b""
    async for piece in world.engine.services.find("web").service_log.follow(
        live=lambda: True, wake=asyncio.Event().wait
    ):
        if text.encode() in (seen := seen + piece):
            return seen.decode()
    return None


@pytest.mark.parametrize(
    ("policy", "code", "state"),
    [
        ("always", 0, "restarting"),
        ("unless-stopped", 0, "restarting"),
        ("on-failure", 3, "restarting"),
        ("on-failure", 0, "exited"),
        ("no", 3, "failed"),
    ],
)
async def test_the_policy_decides_what_follows_an_exit(world, policy, code, state):
    await world.start(f'[service.web]\ncommand = "exit {code}"\nrestart = "{policy}"')
    await printed(world, "Exited")
    world.engine.services.reconcile()
    service = await web(world, "restarting", "exited", "failed")
    assert (service["state"], service["exit_code"], service["pid"]) == (state, code, None)


async def test_a_crash_loop_backs_off_shows_as_flapping_and_calms_down(world):
    mended = world.folder / "mended"
    await world.start(f'[service.web]\ncommand = "test -e {mended} && exec sleep 600; echo no port; exit 1"')
    managed = world.engine.services.find("web")
    waits = []
    for _ in range(8):
        await world.engine.services.changed.until(lambda: managed.next_start)
        waits.append(managed.next_start - world.clock.now())
        service = await web(world, "restarting", "flapping")
        if len(waits) == 8:
            mended.touch()
        world.clock.advance(waits[-1])
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    assert (service["state"], service["restarts"]) == ("flapping", 7)
    assert "no port" in service["words"]
    await world.engine.services.changed.until(lambda: managed.process)
    world.clock.advance(30)
    assert (await world.get("/services"))[0]["state"] == "running"


@pytest.mark.parametrize(
    ("policy", "after_reboot"), [("always", True), ("unless-stopped", False), ("no", False)]
)
async def test_a_stop_outlasts_the_daemon_and_only_always_returns_with_the_computer(
    world, policy, after_reboot
):
    await world.start(f'{IDLE}restart = "{policy}"')
    pid = (await web(world, "running"))["pid"]
    await world.post("/services/web/stop")
    assert not psutil.pid_exists(pid)
    await world.restart()
    assert (await world.get("/services"))[0]["state"] == "stopped"
    world.boot = "second boot"
    await world.restart()
    assert world.engine.services.find("web").is_supervised is after_reboot


async def test_starting_a_service_that_is_not_enabled_is_remembered(world):
    await world.start(f"{IDLE}enabled = false")
    assert (await world.get("/services"))[0]["state"] == "stopped"
    first = (await world.post("/services/web/start"))["service"]["pid"]
    assert "running already" in (await world.post("/services/web/start"))["words"]
    await world.restart()
    assert (await web(world, "running"))["pid"] != first
    assert not psutil.pid_exists(first)


async def test_a_changed_command_waits_for_a_restart_and_a_removed_one_is_stopped(world):
    await world.start(IDLE)
    before = await web(world, "running")
    await world.edit(f'{IDLE}description = "A site"')
    assert not (await web(world, "running"))["restart_to_apply"]
    await world.edit(IDLE.replace("up", "newer"))
    changed = await web(world, "running")
    assert (changed["pid"], changed["restart_to_apply"]) == (before["pid"], True)
    after = (await world.post("/services/web/restart"))["service"]
    assert not after["restart_to_apply"]
    assert not psutil.pid_exists(before["pid"])
    await printed(world, "newer")
    managed = world.engine.services.find("web")
    await world.edit("")
    await managed.settled()
    assert not psutil.pid_exists(after["pid"])
    assert await world.get("/services") == []


async def test_an_imported_service_waits_for_resume_all(world):
    await world.start(f"{IDLE}start_paused = true")
    await world.restart()
    assert (await world.get("/services"))[0]["state"] == "paused"
    assert (await world.post("/resume"))["words"] == "Resumed 1 service."
    await world.restart()
    assert (await web(world, "running"))["pid"]


async def test_a_typo_shows_in_the_list_and_leaves_a_running_service_alone(world):
    await world.start(f'{IDLE}restart = "alway"')
    assert "rota.toml:3" in (await web(world, "invalid"))["error"]
    await world.edit(IDLE)
    pid = (await web(world, "running"))["pid"]
    await world.edit(f'{IDLE}schedule = "@daily"')
    service = await web(world, "running")
    assert service["pid"] == pid
    assert "schedule" in service["error"]


async def test_starting_a_missing_program_says_so(world):
    await world.start('[service.web]\ncommand = ["no-such-program"]\nenabled = false')
    with pytest.raises(ApiError, match=r"did not start.*no-such-program"):
        await world.post("/services/web/start")


async def test_an_invited_device_cannot_start_a_service(world):
    await world.start(IDLE)
    world.actor = Actor("phone", Level.INVITED)
    for verb in ("start", "restart"):
        with pytest.raises(ApiError, match="Only the owner"):
            await world.post(f"/services/web/{verb}")


async def test_logs_are_private_redacted_and_rotated(world, monkeypatch):
    monkeypatch.setattr(service_log, "ROTATE_AT", 1)
    (world.folder / "env").write_text("TOKEN=hunter2-hunter2")
    await world.start(
        f'[service.web]\ncommand = "echo $TOKEN"\nrestart = "no"\nenv_file = "{world.folder}/env"'
    )
    for _ in range(4):
        await web(world, "exited")
        await world.post("/services/web/start")
    await web(world, "exited")
    files = list(world.paths.state.glob("services/**/*.log"))
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600, 0o600]
    output = await world.get("/services/web/output")
    assert output.count("[redacted]") == 2
    assert "hunter2" not in output
