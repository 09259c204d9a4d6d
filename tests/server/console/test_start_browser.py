"""Starting Rota on a terminal opens the console, signed in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.daemon import COMMAND, DEADLINE, Rota, until

WELCOME = (sys.executable, Path(__file__).resolve().parents[3] / "scripts" / "welcome.py")


@pytest.mark.parametrize(
    ("command", "shown"),
    [((*COMMAND, "up"), "Set up your first workflow"), (WELCOME, "connect a model")],
    ids=["rota up", "make run"],
)
def test_the_persons_browser_is_given_a_link_that_signs_it_in(browser, tmp_path, command, shown):
    opener, opened = tmp_path / "browser", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    opener.chmod(0o700)
    ours, terminal = os.openpty()
    with Rota(tmp_path / "rota", BROWSER=str(opener)) as rota, open(ours), open(terminal):
        subprocess.run(command, env=rota.environment(), stdout=terminal, check=True, timeout=DEADLINE)
        (link,) = until(lambda: opened.exists() and opened.read_text().split())
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(link)
            expect(page.get_by_role("link", name=shown).first).to_be_visible()
