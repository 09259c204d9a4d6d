import asyncio
from contextlib import asynccontextmanager

import pytest
from textual.events import Key

from rota.cli.tui.app import RotaApp
from tests.support.counter import Counter
from tests.support.daemon import Rota, rota_with_counter

DEADLINE = 30


class Person:
    """Someone at an 80 by 24 terminal, who knows only what is on it."""

    def __init__(self, pilot):
        self.app, self.press, self.click = pilot.app, pilot.press, pilot.click

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    def bursts(self, *keys):
        """Keys that arrive together, as over a slow link. `press` waits for each to take effect."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def sees(self, *words, without=None):
        await self.until(
            lambda: all(each in self.screen for each in words) and not (without and without in self.screen)
        )

    async def until(self, condition):
        for _ in range(DEADLINE * 50):
            if found := condition():
                return found
            await asyncio.sleep(0.02)
        raise AssertionError(f"It never happened.\n{self.screen}")


@pytest.fixture
def rota(tmp_path):
    with Rota(tmp_path / "rota") as made:
        yield made


@pytest.fixture
def agent(rota, model):
    rota.write(f'[settings]\nmodel = "local"\n{model.table()}\n[workflow.brief]\nprompt = "Brief me."\n')
    return rota.start()


@pytest.fixture
def counter():
    with Counter() as made:
        yield made


@pytest.fixture
def reviewer(tmp_path, monkeypatch, counter):
    """A daemon with one review in its outbox."""
    with rota_with_counter(tmp_path / "rota", monkeypatch) as rota:
        counter.offer()
        rota.write(
            f'[workflow.reviews]\nwatch = {counter.table()}\nthen = "review"\ncommand = "echo Looks fine."'
        )
        rota.start().run_of("reviews", "success")
        yield rota


@pytest.fixture
def open_tui():
    @asynccontextmanager
    async def sit(rota, **options):
        async with RotaApp(str(rota.paths.socket), **options).run_test(size=(80, 24)) as pilot:
            yield Person(pilot)

    return sit
