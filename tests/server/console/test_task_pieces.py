"""What the task pages draw, at sizes and levels that need no browser."""

import html
import re

import httpx2

from rota.core.actors import Actor, Level
from rota.core.protocol.entries import Message, Reply, Result, Summary, ToolCall
from rota.server.console.app import application
from rota.store import entries, tasks, turns
from rota.store.tasks import Limits


async def drawn(world, address):
    transport = httpx2.ASGITransport(application(world.server, lambda _: world.actor))
    async with httpx2.AsyncClient(transport=transport, base_url="http://rota") as client:
        return html.unescape((await client.get(address)).raise_for_status().text)


def begin(db):
    turn = turns.create(db, tasks.create(db, None, "", "Work", 0), None, 0, is_run=False, by_owner=True)
    entries.append(db, turn, Message("Work.", "terminal"), 0)
    return turn


async def test_no_result_is_lost_at_the_edge_of_a_piece_in_either_direction(world):
    await world.start("")
    with world.engine.store.transaction() as db:
        turn = begin(db)
        for first in range(0, 700, 7):
            ids = [str(n) for n in range(first, first + 7)]
            for each in ids:  # As an outside agent does, it makes calls before earlier ones have ended.
                entries.append(db, turn, Reply("", "model", (ToolCall(each, "look", {}),)), 0)
            for each in ids:
                entries.append(db, turn, Result(each, "look", f"saw {each}"), 0)

    async def walk(address, onward):
        seen, visited = set(), []
        while address and address not in visited:
            visited.append(address)
            piece = await drawn(world, address)
            assert piece.count('class="step"') < 200
            seen |= set(map(int, re.findall(r"saw (\d+)", piece)))
            address = next(iter(re.findall(onward, piece)), None)
        return seen

    assert await walk("/tasks/1", r'data-load="(.*?until=\d+)"') == set(range(700))
    assert await walk("/tasks/1?since=0&entry=1", r'data-address="(.*?)"') == set(range(700))


async def test_tasks_of_one_instant_are_each_listed_once(world):
    await world.start("")
    with world.engine.store.transaction() as db:
        for _ in range(70):
            tasks.create(db, None, "", "Work", 1798866000.123456)
    first = await drawn(world, "/tasks")
    second = await drawn(world, re.search(r'href="(/tasks\?before=.*?)"', first)[1])
    assert re.findall(r'id="task-(\d+)"', first + second) == [str(n) for n in range(70, 0, -1)]


async def test_an_invited_device_may_read_and_tighten_limits_but_not_reply(world):
    await world.start("")
    with world.engine.store.transaction() as db:
        entries.append(db, begin(db), Summary("So **far**."), 0)
        tasks.set_limits(db, 1, Limits(spend=2))
    world.actor = Actor("phone", Level.INVITED)
    page = await drawn(world, "/tasks/1")
    assert set(re.findall(r'data-call="\w+ /api/tasks/1(.*?)"', page)) == {"/limits", "/stop"}
    assert ("$2.00 in all" in page, ">Remove<" in page) == (True, False)
    assert re.search(r'<details class="call"><summary>Summary.*<strong>far</strong>', page)
