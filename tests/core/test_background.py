import asyncio

import pytest

from rota.core.concurrency import Background

pytestmark = pytest.mark.anyio


async def test_finishing_waits_for_work_that_other_work_started_and_reports_surprises(caplog):
    background, done = Background(), []

    async def second():
        await asyncio.sleep(0)
        done.append("second")

    async def first():
        background.start(second())
        raise ValueError("surprise")

    background.start(first())
    await background.finish()
    assert done == ["second"]
    assert "ValueError: surprise" in caplog.text


async def test_cancelling_waits_for_the_clean_up_and_reports_nothing(caplog):
    background, begun, done = Background(), asyncio.Event(), []

    async def endless():
        try:
            begun.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            done.append("tidied")

    background.start(endless())
    await begun.wait()
    await background.cancel()
    assert (done, caplog.text) == (["tidied"], "")
