import threading

import pytest

from rota.execution import environment

pytestmark = pytest.mark.anyio


async def test_a_workdir_on_a_dead_mount_holds_up_only_its_own_runs(world, monkeypatch):
    mounted = threading.Event()
    monkeypatch.setattr(environment, "exists", lambda path: mounted.wait(60))
    await world.start(f"""
        [workflow.nas]
        command = "true"
        workdir = "{world.folder}"
        [workflow.other]
        command = "true"
    """)
    stuck = await world.trigger("nas")
    assert (await world.run("other"))["outcome"] == "success"
    await world.post(f"/runs/{stuck['id']}/stop")
    assert (await world.ended(stuck["id"]))["outcome"] == "cancelled"

    with monkeypatch.context() as impatient:
        impatient.setattr(environment, "DISK_TIMEOUT", 0)
        assert "Check its mount" in (await world.run("nas"))["words"]
    mounted.set()
    assert (await world.run("nas"))["outcome"] == "success"
