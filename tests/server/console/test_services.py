import json

from playwright.sync_api import expect

from tests.server.console.helpers import HOSTILE, check, confirm, press
from tests.server.console.test_runs import RED

ECHO = r'printf "\033[31mready\033[0m %s\n" "$0"; while read line; do echo "got $line"; done'


def test_a_service_is_watched_typed_into_restarted_and_stopped(rota, page, size):
    page.goto("/services")
    expect(page.get_by_text("No services yet")).to_be_visible()
    rota.write(
        f"[service.echo]\ncommand = {json.dumps(['sh', '-c', ECHO, HOSTILE])}\nenabled = false\n"
        f"[service.broken]\ncommand = 'true'\nrestart = {json.dumps(HOSTILE)}"
    )
    press(page.locator("#service-echo"), "Start")
    expect(page.locator("#service-echo .badge")).to_contain_text("running")
    check(page, "services")

    page.get_by_role("link", name="echo").click()
    screen, log = page.locator("#screen-lines"), page.locator("#log-lines")
    expect(screen.get_by_text("ready")).to_have_css("color", RED)
    screen.click()
    page.keyboard.type("unheard\n")
    press(page, "Type")
    page.keyboard.type("hellp")
    page.keyboard.press("Backspace")
    page.keyboard.type("o\n")
    expect(screen).to_contain_text("got hello")
    expect(screen).not_to_contain_text("unheard")
    expect(log.get_by_text("hello", exact=True)).to_be_visible()
    check(page, "service")

    press(page, "Restart")
    expect(log.get_by_text("ready", exact=True)).to_have_count(2)
    expect(screen).not_to_contain_text("got hello")
    expect(page.locator("#screen-state")).to_have_text("Live, read-only")
    press(page, "Stop")
    confirm(page, "Stop")
    expect(screen).to_be_hidden()
    press(page, "Start")
    expect(log.get_by_text("ready", exact=True)).to_have_count(3)

    page.goto("/services/broken")
    expect(page.locator("#service .notice")).to_contain_text("restart")
    expect(page.locator("#log")).to_have_count(0)
