from playwright.sync_api import expect

from tests.execution.conftest import temporal  # noqa: F401
from tests.server.console.helpers import check
from tests.support.model_server import calls, says


def test_a_queue_is_chosen_and_its_workers_and_runs_are_shown(rota, model, page, size, temporal):  # noqa: F811
    page.goto("/workflows")
    expect(page.get_by_role("link", name="Timeline")).to_be_visible()
    expect(page.get_by_role("link", name="Workers")).to_have_count(0)
    rota.write(rota.paths.config_file.read_text() + temporal.table)
    rota.client.post("workflows", name="job", keys={"command": "echo hello"})
    page.goto("/workflows/job/edit")
    field = page.get_by_label("Queue of workers")
    page.locator("details").filter(has=field).locator("summary").click()
    field.fill(size)
    page.get_by_role("button", name="Save").first.click()
    page.wait_for_url("**/workflows/job")

    run = rota.client.post("workflows", "job", "trigger")["runs"][0]
    page.goto("/workflows")
    page.get_by_role("link", name="Workers").click()
    expect(page.locator("#queues")).to_contain_text(f"Start one with rota worker {size}")
    expect(page.locator("#queues")).to_contain_text("1 run waiting")
    check(page, "workers-none")
    rota.spawn("worker", size, "--name", "ash")
    expect(page.locator("#queues .row")).to_have_text("ashIdle")
    check(page, "workers")
    page.goto(f"/runs/{run['id']}")
    expect(page.locator(".life")).to_contain_text("Started on the worker ash")

    model.script(calls("write_file", path="notes.txt", content="A note.\n"), says("Written."))
    rota.client.post("workflows", name="scribe", keys={"prompt": "Write.", "run_on": size})
    rota("trigger", "scribe", "--wait")
    page.goto("/tasks/1")
    expect(page.get_by_text("Working on ash.")).to_be_visible()
    check(page, "task-on-worker")
    page.goto("/tasks/1/changes")
    expect(page.locator(".diff")).to_contain_text("+A note.")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    check(page, "changes-on-worker")
