import json
from contextlib import asynccontextmanager

import pytest
from websockets.exceptions import ConnectionClosedError

from rota.client.terminals import attached
from rota.core.actors import Actor, Level
from rota.core.errors import Forbidden
from rota.server import listeners


@asynccontextmanager
async def cat(world):
    await world.start('[service.cat]\ncommand = ["cat"]')
    async with listeners.serve_socket(world.server):
        yield lambda way: attached("services", "cat", way, socket_path=str(world.paths.socket))


async def test_an_invited_device_may_watch_but_its_keys_go_nowhere(world, monkeypatch):
    monkeypatch.setattr(listeners, "TERMINAL", Actor("phone", Level.INVITED))
    async with cat(world) as join:
        with pytest.raises(Forbidden):
            async with join("terminal"):
                pass
        async with join("screen") as watcher:
            assert len(json.loads(await watcher.recv())["lines"]) == 24
            await watcher.send(b"intruding\n")
            await watcher.send('{"rows": 5, "columns": 5}')
        terminal = world.engine.services.find("cat").process.child.terminal
        terminal.type(b"owner\n\x04")
        await terminal.closed.next()
        output = await world.get("/services/cat/output")
        assert "owner" in output
        assert "intruding" not in output
        assert terminal.size == (24, 80)


@pytest.mark.parametrize("message", ["keys", '{"rows": 0, "columns": 80}', '{"rows": 9, "columns": 99999}'])
async def test_a_size_that_makes_no_sense_ends_the_visit_with_the_reason(world, message):
    async with cat(world) as join, join("terminal") as viewer:
        await viewer.recv()
        await viewer.send(message)
        with pytest.raises(ConnectionClosedError, match="from 1 to 1000"):
            await viewer.recv()
