import signal

from rota.system.autostart import systemd
from tests.support.computer import INHIBITOR, calls_of
from tests.support.daemon import until
from tests.support.model_server import ModelServer, calls


def test_one_holder_stands_for_all_runs_and_ends_with_them_or_with_a_killed_daemon(rota, home):
    rota.write("".join(f'[workflow.{name}]\ncommand = "sleep 600"\n' for name in "ab"))
    rota.start()
    holder = home / "holder"
    for name in "ab":
        rota("trigger", name)
    until(holder.exists)
    for name in "ab":
        rota("stop", name)
    until(lambda: not holder.exists())
    assert len(calls_of(home, INHIBITOR)) == 1

    rota("trigger", "a")
    until(holder.exists)
    rota.stop(signal.SIGKILL)
    until(lambda: not holder.exists())
    rota.start()  # Which ends the run that was left.


async def test_a_service_a_question_and_a_short_command_hold_nothing(world, home, monkeypatch):
    monkeypatch.setattr(systemd, "BOOTED", home)
    gate = world.gate()
    with ModelServer() as model:
        model.script(calls("shell", command="date", outside_sandbox=True))
        await world.start(
            f'{model.table()}\n[service.web]\ncommand = "sleep 600"\n'
            f'[workflow.asks]\nmodel = "local"\nprompt = "Go."\n[workflow.short]\ncommand = "{gate.wait}"'
        )
        await world.trigger("asks")
        await world.question()
        world.tick()
        short = await world.trigger("short")
        world.tick()
        gate.open()
        await world.ended(short["id"])
        world.tick()
        world.tick()
        await world.stop()
    assert calls_of(home, INHIBITOR) == []
