import re

from playwright.sync_api import expect

from tests.server.console.helpers import HOSTILE, add, button, check, fetch, run
from tests.support.daemon import until
from tests.support.forges.github import TOKEN, GitHub
from tests.support.model_server import calls, held, says, stalls
from tests.support.repository import make_repository

REPORT = f"""## What I found
The **parser** drops a line. See [the docs](https://example.test/real) and ![a chart](https://example.test/c.png).

```python
def parse(text):  # Keep the last line.
    return text.split("x", 2)
```

| Test | Runs |
|---|--:|
| test_parse | 12 |

{HOSTILE}
"""


def from_menu(page, name):
    page.get_by_text("More", exact=True).click()
    button(page, name).click()


def ask(rota, message, **keys):
    said = rota.client.post("tasks", message=message, keys=keys)
    rota.client.get("turns", said["turn"], wait=1)
    return said["task"]


def test_a_conversation_is_followed_answered_limited_repeated_and_put_away(rota, model, page, size):
    page.goto("/tasks")
    check(page, "tasks-empty")
    model.script(calls("write_file", path="AGENTS.md", content=f"{HOSTILE}\n"), says(REPORT))
    model.script(stalls("Looking **closer**"))
    rota.client.post("tasks", message=f"Find the bug. {HOSTILE}")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.get_by_role("link", name="Find the bug").click()
    button(page, "Allow").click()
    expect(page.get_by_role("heading", name="What I found")).to_be_visible()
    expect(page.get_by_role("link", name="https://example.test/real")).to_be_visible()
    page.locator(".call summary").click()
    expect(page.locator(".call .added")).to_have_text(f"+{HOSTILE}")
    expect(page.locator(".call")).to_contain_text("Allowed by")

    reply = page.get_by_label("Your reply")
    reply.fill("Go on.")
    button(page, "Reply").click()
    expect(page.locator("#draft strong")).to_have_text("closer")
    reply.fill("And then?")
    button(page, "Reply").click()
    expect(page.locator("#reply .problem")).to_contain_text("at work")
    expect(reply).to_have_value("And then?")
    check(page, "task")
    button(page, "Stop").click()
    expect(page.locator(".closing")).to_contain_text("Stopped by")
    assert not [url for url in requested if "example.test" in url]

    page.get_by_text("Add a limit").click()
    button(page, "Time a turn").click()
    for typed, opener in (("30m", None), ("1h", "30m a turn")):
        if opener:
            button(page, opener).click()
        page.get_by_role("textbox", name="Time a turn").fill(typed)
        page.keyboard.press("Enter")
    button(page, "1h a turn").click()
    assert rota.client.get("tasks", 1, "limits")["limits"]["time"] == 3600
    button(page, "Remove").click()
    expect(page.locator("#limits")).to_contain_text("None of its own")

    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".added")).to_have_text(f"+{HOSTILE}")
    check(page, "task-writes")
    button(page, "Undo").click()
    expect(page.get_by_role("heading", name="No changes")).to_be_visible()
    assert not (rota.paths.task_work(1) / "AGENTS.md").exists()

    from_menu(page, "Repeat")
    page.get_by_label("When").fill("weekdays at 25:00")
    expect(page.locator("#next-times")).to_contain_text("25")
    page.get_by_label("When").fill("weekdays at 09:00")
    expect(page.locator("#next-times li")).to_contain_text(["09:00"] * 5)
    page.get_by_label("Name").fill("hunt")
    check(page, "task-repeat")
    button(page, "Save the schedule").click()
    expect(page.get_by_role("link", name="hunt")).to_be_visible()

    from_menu(page, "Archive")
    expect(page.get_by_role("status")).to_contain_text("paused its workflow")
    page.goto("/tasks?workflow=hunt")
    expect(page.get_by_role("heading", name="No tasks yet")).to_be_visible()
    page.get_by_role("link", name="Archived").click()
    expect(page.locator("#task-1")).to_be_visible()
    check(page, "tasks")
    page.locator("#task-1 a").click()
    from_menu(page, "Unarchive")
    expect(page.locator(".task-head")).not_to_contain_text("Archived")
    from_menu(page, "Delete")
    expect(page.locator("#confirm")).to_contain_text("The workflow hunt is removed with it.")
    button(page.locator("#confirm"), "Delete").click()
    expect(page).to_have_url(re.compile("/tasks$"))
    assert rota.client.get("tasks") == []


def test_earlier_runs_load_in_place_and_new_ones_leave_no_gap(rota, model, page):
    add(rota, "nightly", prompt="Look around.")
    model.script(*(says(f"Night {n}.\n\n" + "More.\n\n" * 30) for n in range(1, 9)))
    for _ in range(7):
        run(rota, "nightly")
    page.goto("/tasks/1")
    expect(page.locator(".run")).to_have_count(1)
    expect(page.locator(".task-facts")).to_contain_text("This run100 tokens in")
    expect(page.locator(".closing")).to_be_in_viewport()

    page.route("**/earlier?*", lambda route: route.abort(), times=1)
    button(page, "Earlier runs").click()
    expect(button(page, "Retry")).to_be_visible()
    page.evaluate("scrollTo(0, 0)")
    top = page.locator("#run-7").bounding_box()["y"]
    button(page, "Retry").click()
    expect(page.locator(".run")).to_have_count(6)
    assert abs(page.locator("#run-7").bounding_box()["y"] - top) < 2
    expect(page.locator("#run-3 .preview")).to_contain_text("Night 3.")
    expect(page.locator("#run-3 .step")).to_have_count(0)
    page.locator("#run-3 > summary").click()
    expect(page.locator("#run-3 .markdown")).to_contain_text("Night 3.")
    button(page, "Earlier runs").click()
    expect(page.locator(".run")).to_have_count(7)
    expect(button(page, "Earlier runs")).to_have_count(0)

    # A run and a skip come and go unseen. The reader, who is not at the end, stays put.
    top = page.locator("#run-3").bounding_box()["y"]
    page.route("**/tasks/1?*", lambda route: route.abort())
    run(rota, "nightly")
    model.script(slow := held(says("Night 9.\n\n" + "More.\n\n" * 30)), says("Night 11."))
    rota.client.post("workflows", "nightly", "trigger")
    model.wait_for_requests(9)
    run(rota, "nightly")
    expect(page.locator("#offline")).to_be_visible()
    button(page, "Retry").click()
    page.unroute("**/tasks/1?*")
    page.locator("#offline button").dispatch_event("click")  # A late nudge may have hidden it already.
    expect(page.locator(".skip-line")).to_contain_text("Skipped")
    ids = page.locator(".transcript > *").evaluate_all("all => all.map(each => each.id)")
    assert ids == [f"run-{n}" for n in range(1, 11)]
    assert abs(page.locator("#run-3").bounding_box()["y"] - top) < 2

    page.evaluate("scrollTo(0, 1e6)")
    slow.release()
    expect(page.locator("#run-9 .markdown")).to_contain_text("Night 9.")
    expect(page.locator("#run-9 .closing")).to_be_in_viewport()
    page.locator("#run-3 > summary").click()
    check(page, "task-runs")

    page.goto("/tasks/1?run=2")
    expect(page.locator(".markdown")).to_contain_text("Night 2.")
    page.get_by_role("link", name="the next").click()
    expect(page.locator(".markdown")).to_contain_text("Night 3.")


def test_a_long_run_is_drawn_in_parts_and_a_late_part_stays_out_of_another_task(rota, model, page):
    wrote = [calls("write_file", path=f"{n}.txt", content=f"{n}\n") for n in range(45)]
    model.script(*wrote, says("word " * 5000 + "The end."), says("Another matter."))
    ask(rota, "Write many files.")
    ask(rota, "Something else.")
    page.goto("/tasks/1")
    expect(page.locator(".transcript")).not_to_contain_text("Write many files.")
    button(page, "Show all of it").click()
    expect(page.locator(".markdown")).to_contain_text("The end.")
    button(page, "Earlier steps").click()
    expect(page.locator(".call summary")).to_have_text([f"write_file {n}.txt" for n in range(45)])

    page.reload()
    late = []
    page.route(re.compile(r"/tasks/1[/?]"), lambda route: late.append(route))
    with page.expect_request("**/runs/0?*") as asked:
        button(page, "Earlier steps").click()
    answer = fetch(page, asked.value.url).text()
    assert "Write many files." in answer
    page.get_by_role("link", name="Tasks").click()
    page.locator("#task-2 a").click()
    expect(page.locator(".markdown")).to_contain_text("Another matter.")
    for route in late:
        route.fulfill(body=answer, content_type="text/html")
    # Even the other task's whole page, given as this one's news, changes nothing.
    other = fetch(page, "/tasks/1").text()
    page.route("**/tasks/2?*", lambda route: route.fulfill(body=other, content_type="text/html"))
    live = page.locator("[src$='/task.js']").get_attribute("src").replace("task.js", "live.js")
    page.evaluate("address => import(address).then(live => live.refresh())", live)
    expect(page.locator(".step")).to_have_count(2)
    expect(page.get_by_role("heading", level=1)).to_have_text("Something else.")


def test_a_worktree_is_reviewed_and_landed_or_discarded(rota, model, page, tmp_path):
    repository = make_repository(tmp_path / "app")
    for text in ("landed", "dropped"):
        model.script(calls("write_file", path=f"{text}.txt", content=f"{HOSTILE}\n"), says("Done."))
        task = ask(rota, "Add a file.", workdir=str(repository), worktree=True)
        page.goto(f"/tasks/{task}")
        page.get_by_role("link", name="Review changes").click()
        expect(page.locator(".files")).to_contain_text(f"{text}.txt")
        expect(page.locator(".added")).to_have_text(f"+{HOSTILE}")
        verb = "Land" if text == "landed" else "Discard"
        if verb == "Land":
            check(page, "task-diff")
        button(page, verb).click()
        button(page.locator("#confirm"), verb).click()
        expect(page.get_by_role("heading", name="No changes")).to_be_visible()
    assert [path.name for path in repository.glob("*ed.txt")] == ["landed.txt"]


def test_a_review_is_edited_posted_or_discarded_from_home_and_from_its_task(rota, model, page, size):
    with GitHub() as github:
        binding = ("--host", github.address, "--method", "GET", "--method", "POST")
        rota("key", "add", "forge", *binding, input=TOKEN)
        for number in (1, 2):
            github.open_pull("acme/app", number, title=f"Fix {number} {HOSTILE}", body=HOSTILE)
        model.otherwise(says(f"Looks fine. {HOSTILE}"))
        watch = {"source": "github", "url": github.url, "repo": "acme/app", "key": "forge", "existing": True}
        add(rota, "reviews", watch=watch, prompt="Review it.", then="review")
        expect(page.locator(".need")).to_have_count(2)

        first = page.locator(".need").first
        button(first, "Edit").click()
        first.get_by_label("What will be posted").fill("Ship it.")
        button(first, "Save").click()
        expect(first.locator("pre")).to_have_text("Ship it.")
        check(page, "home-outbox")
        first.get_by_role("link", name="Open task").click()
        expect(page.locator(".event").first).to_contain_text("Outside text")
        expect(page.locator(".event").first).to_contain_text(HOSTILE)
        expect(page.locator(".need pre")).to_have_text("Ship it.")
        check(page, "task-review")
        button(page, "Post").click()
        expect(page.locator(".need")).to_have_count(0)

        page.goto("/")
        button(page, "Discard").click()
        button(page.locator("#confirm"), "Discard").click()
        expect(page.get_by_text("Nothing needs you.")).to_be_visible()
        (posted,) = until(lambda: [each.body for each in github.exchanges if each.method == "POST"])
        assert posted["body"].endswith("Ship it.")
