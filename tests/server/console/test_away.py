from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server.console.helpers import check, press
from tests.support import computer, daemon
from tests.support.counter import Counter
from tests.support.daemon import until


@pytest.fixture
def rota(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "COMMAND", computer.COMMAND)
    with daemon.Rota(tmp_path / "rota", OPENAI_API_KEY="made-up-key") as rota:
        yield rota.start()


def test_start_at_login_and_notices_are_turned_on_tested_and_turned_off(rota, page, size, home):
    rota.write('[workflow.backup]\ncommand = "false"')
    page.goto("/settings")
    startup, file = page.locator("#startup"), Path(rota.json("startup")["file"])
    press(startup, "Turn on")
    expect(startup).to_contain_text("OPENAI_API_KEY comes from a shell")
    assert file.exists()

    with Counter() as server:
        rota.client.post("channels", name="phone", address=f"json://{server.address}/")
        desktop, phone = (page.locator(f'[id="notices:{name}"]') for name in ("desktop", "phone"))
        for row in (desktop, phone):
            press(row, "Turn on")
            expect(row).to_contain_text("Turn off")
        check(page, "settings-away")
        rota("trigger", "backup")
        link = until(server.bodies)[0].splitlines()[-1]
    assert computer.shown(home) == []  # This page is watching.
    press(desktop, "Test")
    until(lambda: computer.shown(home))

    press(desktop, "Turn off")
    expect(desktop).to_contain_text("Off.")
    assert rota.client.get("settings")["keys"]["notify_to"] == ["phone"]
    press(startup, "Turn off")
    expect(startup).to_contain_text("does not start at login")
    until(lambda: not file.exists())
    page.goto(link)
    expect(page.get_by_role("heading", level=1)).to_contain_text("backup")
