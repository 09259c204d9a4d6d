from playwright.sync_api import expect

from tests.server.console.helpers import button
from tests.server.console.test_tasks import ask
from tests.support.model_server import calls, says
from tests.support.repository import make_repository


def test_a_turn_that_ends_behind_the_confirmation_is_not_landed(rota, model, page, tmp_path):
    repository = make_repository(tmp_path / "app")
    model.script(calls("write_file", path="seen.txt", content="read\n"), says("Done."))
    task = ask(rota, "Add a file.", workdir=str(repository), worktree=True)
    page.goto(f"/tasks/{task}/changes")
    button(page, "Land").click()
    model.script(calls("write_file", path="unseen.txt", content="unread\n"), says("Done."))
    rota("say", task, "Add another.", "--wait")
    button(page.locator("#confirm"), "Land").click()
    expect(page.get_by_text("Changed since then: unseen.txt")).to_be_visible()
    assert not [*repository.glob("*seen.txt")]
