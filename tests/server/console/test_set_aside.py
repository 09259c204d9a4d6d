from playwright.sync_api import expect

from rota.sandbox.quarantine import Quarantine
from tests.sandbox.trials import write
from tests.server.console.helpers import HOSTILE, add, check


def test_a_file_in_doubt_is_set_aside_and_then_deleted(rota, page, tmp_path):
    file = write(tmp_path.resolve() / "project/CLAUDE.md", HOSTILE)
    Quarantine(rota.paths.aside).leave(1, str(file), None)
    add(rota, "backup", command="true")
    expect(page.locator(".need pre")).to_have_text(HOSTILE)
    expect(page.get_by_role("button", name="Keep")).to_be_visible()
    check(page, "home-in-doubt")

    page.get_by_role("button", name="Set aside").click()
    expect(page.get_by_role("button", name="Put back")).to_be_visible()
    assert not file.exists()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    assert list(rota.paths.aside.iterdir()) == []
