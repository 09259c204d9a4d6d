import os

from playwright.sync_api import expect

from tests.server.console.helpers import HOSTILE, add, check, confirm, press, run

RED = "rgb(244, 124, 116)"


def set_hidden(page, is_hidden):
    page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )


def test_a_log_follows_in_colour_until_its_run_is_stopped(rota, page, size, tmp_path):
    page.goto("/runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    os.mkfifo(pipe := tmp_path / "pipe")
    add(rota, "quick", command="true")
    add(rota, "build", command=["cat", str(pipe)], on_overlap="queue")
    run(rota, "quick")
    rota.client.post("workflows", "build", "trigger")
    page.locator("#run-2").click()
    expect(page.get_by_text("Nothing printed yet.")).to_be_visible()
    lines = page.locator("#log-lines > div > span")
    with pipe.open("wb", buffering=0) as output:
        output.write(f"\x1b]0;title\x07{HOSTILE}\r\n\x1b[1;31mred\nstill red\x1b[0m\n 10%\r 50%\r".encode())
        expect(lines).to_have_text([HOSTILE, "red", "still red", "50%"])
        expect(page.get_by_text("still red")).to_have_css("color", RED)
        output.write(b"\x1b[K100%\n\x1b[38;2;")
        expect(lines.nth(3)).to_have_text("100%")
        output.write(b"250;200;100mamber\x1b[m\n")
        expect(page.get_by_text("amber")).to_have_css("color", "rgb(250, 200, 100)")

        press(page, "Pause")
        output.write(b"while paused\n")
        expect(page.get_by_role("button", name="1 later line")).to_be_visible()
        expect(lines).to_have_count(5)
        check(page, "run")
        press(page, "Follow")
        with page.expect_event("requestfailed", lambda request: "/output" in request.url):
            set_hidden(page, True)
        output.write(b"while hidden\n")
        set_hidden(page, False)
        expect(lines.last).to_have_text("while hidden")
        expect(lines).to_have_count(7)
        rota.client.post("workflows", "build", "trigger")
        press(page, "Stop")
        confirm(page, "Stop")
        expect(page.locator(".life")).to_contain_text("Stopped by")
        assert rota.run_of("build", "running")["id"] == 3  # The one that was queued is spared.

    page.goto("/runs")
    expect(page.locator("#days li")).to_have_count(3)
    check(page, "runs")
    page.get_by_label("Outcome").select_option("cancelled")
    expect(page.locator("#days li strong")).to_have_text(["build"])
    page.get_by_label("Workflow", exact=True).select_option("quick")
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_log_of_megabytes_is_searched_and_linked_to(rota, page):
    add(rota, "loud", command=r"seq 500000; head -c 900000 /dev/zero | tr '\0' x; echo 'needle (1)'")
    run(rota, "loud")
    page.goto("/runs/1")
    expect(page.locator("#L500001")).to_contain_text("more characters in the download")
    assert page.locator("#log-lines > div").count() < 1000
    search = page.get_by_label("Search the log")
    search.fill("NEEDLE (")
    expect(page.locator(".chosen")).to_contain_text("needle (1)")
    search.fill("77777")
    expect(page.locator("#log-found")).to_have_text("1 of 5 lines")
    search.press("Enter")
    expect(page.locator("#L177777")).to_be_in_viewport()
    expect(page).to_have_url("/runs/1#L177777")
    page.reload()
    expect(page.locator("#L177777.chosen")).to_be_in_viewport()
    press(page, "177,577 earlier lines")
    expect(page.locator("#L177577")).to_be_in_viewport()
    press(page, "Go to the end")
    expect(page.locator("#L500001")).to_be_in_viewport()


def test_a_run_on_a_terminal_shows_its_screen_and_takes_an_answer(rota, page):
    add(rota, "ask", command=r"printf 'old\033[2J\033[HName? '; read name; echo Hello $name", tty=True)
    rota.client.post("workflows", "ask", "trigger")
    page.goto("/runs/1")
    expect(page.locator("#screen-lines")).to_have_text("Name?")
    press(page, "Type")
    page.keyboard.type("Zoë\n")
    expect(page.locator("#log-lines")).to_contain_text("Hello Zoë")
    expect(page.locator("#screen")).to_be_hidden()
