"""Editing a held review while things move on."""

import pytest
from playwright.sync_api import expect

from tests.engine.delivery.test_posting import rota  # noqa: F401
from tests.server.console.helpers import check, press
from tests.support.counter import Counter
from tests.support.daemon import until


@pytest.fixture
def counter():
    with Counter() as made:
        yield made


def begin_edit(page):
    press(page, "Edit")
    box = page.get_by_role("dialog").get_by_label("What will be posted")
    box.fill("My own words.")
    return box


def test_a_review_that_is_being_edited_outlasts_a_new_commit(rota, counter, page):  # noqa: F811
    box = begin_edit(page)
    counter.offer("b")
    rota.client.post("workflows", "reviews", "poll")
    expect(page.locator(".need")).to_have_count(2)
    expect(box).to_be_focused()
    expect(box).to_have_value("My own words.")
    press(page.get_by_role("dialog"), "Save")
    expect(page.locator(".need pre")).to_have_text(["My own words.", "Looks fine."])
    expect(page.locator("#need-o1")).to_contain_text("a newer answer came")
    check(page, "home-edited")
    press(page.locator("#need-o1"), "Post")
    expect(page.locator(".need")).to_have_count(1)
    assert until(counter.bodies) == ["My own words."]


def test_an_edit_does_not_overwrite_one_from_another_tab_unseen(rota, page):  # noqa: F811
    box = begin_edit(page)
    rota.client.patch("outbox", "o1", body="From the other tab.")
    expect(page.locator(".need pre")).to_have_text("From the other tab.")
    press(page.get_by_role("dialog"), "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("has changed since you saw it")
    expect(box).to_have_value("My own words.")
    assert rota.client.get("outbox", "o1")["body"] == "From the other tab."


def test_the_text_stays_in_sight_when_its_review_is_discarded_elsewhere(rota, page):  # noqa: F811
    box = begin_edit(page)
    rota.client.post("outbox", "o1", "discard")
    expect(page).to_have_title("Home · Rota")
    press(page.get_by_role("dialog"), "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("already discarded")
    expect(box).to_have_value("My own words.")
    press(page.get_by_role("dialog"), "Cancel")
    expect(page.locator(".need")).to_have_count(0)
