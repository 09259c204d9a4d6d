import asyncio

import pytest

from rota.core.clock import Clock, within
from rota.core.errors import RotaError

pytestmark = pytest.mark.anyio


async def test_work_that_takes_too_long_gives_way_to_the_error_that_was_named():
    with pytest.raises(RotaError, match="Too slow"):
        async with within(Clock(), 0, RotaError("Too slow.")):
            await asyncio.Event().wait()


async def test_a_timeout_that_the_work_met_by_itself_is_not_taken_for_the_limit():
    with pytest.raises(TimeoutError):
        async with within(Clock(), 3600, RotaError("Too slow.")), within(Clock(), 0):
            await asyncio.Event().wait()
