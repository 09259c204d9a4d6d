import asyncio
import socket

import pytest

from rota.core.protocol.channel import to_daemon, to_runner
from rota.core.protocol.entries import Result
from rota.core.protocol.messages import Ack, Delta, Record

pytestmark = pytest.mark.anyio


async def test_messages_arrive_whole_and_in_order_and_then_the_end():
    ours, theirs = socket.socketpair()
    daemon = to_runner(*await asyncio.open_connection(sock=ours))
    runner = to_daemon(*await asyncio.open_connection(sock=theirs))
    daemon.send(Ack())
    assert await runner.receive() == Ack()
    sent = [Record(Result("a", "read_file", "å\n" * 1_000_000)), Delta("")]
    for message in sent:
        runner.send(message)
    runner.close()
    assert [await daemon.receive() for _ in range(3)] == [*sent, None]
    daemon.close()


async def test_a_runner_that_dies_in_mid_message_has_simply_gone():
    ours, theirs = socket.socketpair()
    daemon = to_runner(*await asyncio.open_connection(sock=ours))
    with theirs:
        theirs.sendall((100).to_bytes(4) + b'{"type":')
    assert await daemon.receive() is None
    daemon.close()
