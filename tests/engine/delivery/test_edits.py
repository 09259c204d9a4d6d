"""What the person wrote outlasts a newer answer."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from rota.core.protocol.spec import Head
from rota.engine.runs.outgoing import details_of
from rota.store import outbox
from tests.engine.delivery.test_posting import edit, push, ref, rota  # noqa: F401
from tests.support.daemon import until
from tests.support.world import ApiError


def bodies(cards):
    return [card["body"] for card in cards]


async def test_an_edited_review_stays_beside_the_review_of_a_new_commit(world, counter, ref):  # noqa: F811
    await edit(world, ref, body="My own words.")
    await push(world, counter, "b")
    mine, newest = await push(world, counter, "c")
    assert bodies([mine, newest]) == ["My own words.", "Looks fine."]
    assert f"a newer answer came ({newest['ref']}, held)" in (await world.get("/needs"))[0]["why"]

    counter.script = [500]
    with pytest.raises(ApiError, match="stays in the outbox"):
        await world.post(f"/outbox/{ref}/post")
    await world.post(f"/outbox/{ref}/post")
    assert (counter.bodies(), counter.posted[0]["item"]["version"]) == (["My own words."], "a")
    assert await world.get("/outbox") == [newest]


async def test_an_edit_is_saved_although_a_new_commit_came_while_it_was_written(world, counter, ref):  # noqa: F811
    (opened,) = await world.get("/outbox")
    await push(world, counter, "b")
    await edit(world, ref, body="My own words.", version=opened["version"])
    assert bodies(await world.get("/outbox")) == ["My own words.", "Looks fine."]


def test_a_new_commit_while_the_editor_is_open_loses_nothing(rota, counter, tmp_path):  # noqa: F811
    opened, go_on = tmp_path / "opened", tmp_path / "go-on"
    os.mkfifo(opened)
    os.mkfifo(go_on)
    editor = f"sh -c 'echo > {opened}; cat {go_on} > \"$0\"'"
    with ThreadPoolExecutor() as terminal:
        editing = terminal.submit(rota, "outbox", "edit", "o1", env={"EDITOR": editor})
        opened.read_text()
        counter.offer("b")
        rota.client.post("workflows", "reviews", "poll")
        until(lambda: rota.client.get("outbox", "o1")["state"] == "superseded")
        go_on.write_text("My own words.")
        assert "a newer answer came" in editing.result().stdout
    assert bodies(rota.json("outbox")) == ["My own words.", "Looks fine."]
    assert "Nothing was changed" in rota.on_terminal("outbox", "edit", "o1", "--latest", answers=["n"])


async def test_the_person_is_told_when_an_earlier_attempt_arrived_without_their_edit(world, counter, ref):  # noqa: F811
    counter.script = ["lose"]
    with pytest.raises(ApiError, match="stays in the outbox"):
        await world.post(f"/outbox/{ref}/post")
    marker = details_of(outbox.unsettled(world.engine.store.db)[0]).marker
    counter.posted.append({"marker": marker, "body": "Looks fine."})  # It was only slow.
    await edit(world, ref, body="My own words.")
    assert "Check that your edit is in it" in (await world.post(f"/outbox/{ref}/post"))["words"]
    assert counter.bodies() == ["Looks fine."]


async def test_an_edited_older_change_is_never_pushed_over_a_newer_one(world, counter, ref):  # noqa: F811
    await edit(world, ref, body="My own words.")
    with world.engine.store.transaction() as db:
        (outbox_item,) = outbox.unsettled(db)
        with_change = replace(details_of(outbox_item), change=Head("repository", "0" * 40, "main"))
        outbox.rewrite(db, outbox_item.id, outbox_item.body, with_change)
    _, newer = await push(world, counter, "b")
    await world.post(f"/outbox/{newer['ref']}/post")
    with pytest.raises(ApiError, match="pushes newer changes"):
        await world.post(f"/outbox/{ref}/post")
    assert bodies(await world.get("/outbox")) == ["My own words."]
