"""One press has one effect, on what the person was looking at."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.console.helpers import SIZES, add, button, confirm, press
from tests.support.daemon import until
from tests.support.model_server import calls, says


def middle(locator):
    expect(locator).to_be_enabled()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def requests_of(page):
    """Every change that the page asks for, from now on."""
    asked = []
    page.on("request", lambda each: each.method == "GET" or "looked" in each.url or asked.append(each.url))
    return asked


def stop_time(page):
    """Whatever follows happens at once, however slow this computer is."""
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)


@pytest.fixture
def questions(rota, model):
    model.script(*[calls("shell", command="true", outside_sandbox=True)] * 2, says("Done."), says("Done."))
    for number, name in enumerate(("one", "two"), 1):
        add(rota, name, prompt="Go.")
        rota.client.post("workflows", name, "trigger")
        until(lambda number=number: len(rota.client.get("needs")) == number)


@pytest.mark.parametrize("device", ["mouse", "touch"])
def test_a_double_press_on_allow_leaves_the_next_question_alone(rota, questions, page, browser, device):
    if device == "touch":
        state = page.context.storage_state()
        phone = browser.new_context(viewport=SIZES["phone"], has_touch=True, storage_state=state)
        address, page = page.url, phone.new_page()
        page.goto(address)
    hit = page.touchscreen.tap if device == "touch" else page.mouse.click
    place, asked = middle(button(page.locator("#need-q1"), "Allow")), requests_of(page)
    stop_time(page)
    hit(*place)
    expect(page.locator(".need")).to_have_count(1)
    assert page.evaluate("at => document.elementFromPoint(...at).dataset.call", place).endswith("q2/allow")
    hit(*place)
    page.clock.run_for(1000)
    page.clock.resume()
    press(page, "Deny")
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    assert [url.partition("/needs/")[2] for url in asked] == ["q1/allow", "q2/deny"]
    if device == "touch":
        phone.close()


def test_a_card_that_slides_under_the_pointer_takes_no_click_and_says_so(rota, questions, page):
    place, asked = middle(button(page.locator("#need-q1"), "Allow")), requests_of(page)
    stop_time(page)
    rota.client.post("needs", "q1", "deny")
    expect(page.locator(".need")).to_have_count(1)
    page.mouse.click(*place)
    expect(page.get_by_role("status")).to_contain_text("had just changed")
    assert asked == []


def test_a_double_click_on_ask_starts_one_task(rota, model, page):
    model.script(says("Hello."), says("Hello."))
    page.get_by_role("textbox", name="Ask an agent").fill("Say hello.")
    place, asked = middle(button(page, "Ask")), requests_of(page)
    # The next page is slow to come, and this one is still there to be pressed.
    page.route(re.compile("/tasks/1$"), lambda route: route.fulfill(status=204))
    with page.expect_request(re.compile("/tasks/1$")):
        page.mouse.click(*place)
    page.mouse.click(*middle(button(page, "Ask")))
    page.goto("/tasks")
    assert len(asked) == len(rota.client.get("tasks")) == 1


def test_run_now_runs_once_for_a_double_click_and_once_for_a_held_key(rota, page):
    add(rota, "job", command="true")
    page.goto("/workflows")
    run_now, asked = button(page, "Run now"), requests_of(page)
    page.mouse.dblclick(*middle(run_now), delay=100)
    rota.run_of("job", "success")
    expect(run_now).to_be_enabled()
    run_now.focus()
    for _ in range(3):
        page.keyboard.down("Enter")
        expect(run_now).to_be_enabled()
        run_now.focus()
    page.goto("/runs")
    assert len(asked) == len(rota.client.get("runs")) == 2


def test_a_confirmation_that_opens_under_the_pointer_waits_to_be_read(rota, page):
    rota("key", "add", "spare", "--host", "example.org", input="a secret")
    page.goto("/settings")
    expect(button(page, "Remove")).to_be_enabled()
    stop_time(page)
    press(page, "Remove")
    button(page.locator("#confirm"), "Remove").click(force=True)
    expect(page.locator("#confirm")).to_be_visible()
    page.clock.resume()
    confirm(page, "Remove")
    expect(page.locator("#keys")).to_contain_text("None yet.")
