"""What holds for IMAP and for Gmail alike."""

from email import message_from_bytes, policy

import pytest

from rota.connectors.source import OutgoingItem
from rota.core.errors import Forbidden, Refused
from tests.support.mail import mail

FIRST = "<first@example.org>"


async def test_twelve_mails_at_once_are_twelve_items_and_then_none(desk):
    assert await desk.check() == []
    desk.box.deliver(*(mail(f"Order {number}") for number in range(12)))
    assert await desk.titles() == [f"Order {number}" for number in range(12)]
    assert await desk.check() == []


async def test_a_mail_dated_tomorrow_does_not_hide_the_next(desk):
    desk.box.deliver(mail("From the future", Date="Fri, 01 Jan 2100 00:00:00 +0000"))
    await desk.check()
    desk.box.deliver(mail("Ordinary"))
    assert await desk.titles() == ["Ordinary"]


async def test_broken_headers_and_unknown_charsets_lose_no_mail(desk):
    await desk.check()
    desk.box.deliver(
        mail("=?x-martian?q?Hello?=", sender="a@", Message_ID="<>", Date="soon"),
        mail("Grüße", "Grüße", Content_Type="text/plain; charset=x-martian"),
        mail(None, sender=None, Message_ID=None),
    )
    items, source = await desk.check(), await desk.source()
    assert [item.title for item in items] == ["Hello", "Grüße", "(no subject)"]
    bodies = [(await source.read(item, check_out=False)).item.body for item in items]
    assert bodies == ["Are you free?", "Grüße", "Are you free?"]


async def test_a_reply_is_a_new_version_of_its_thread_and_is_read_with_what_came_before(desk):
    desk.box.deliver(mail(body="The question.", Message_ID=FIRST), mail("Other", "Another matter."))
    first = (await desk.check())[0]
    own = mail("Re: Lunch?", "My answer.", sender=desk.box.address, answers=[FIRST], Message_ID="<own@x>")
    desk.box.send(own)
    assert await desk.check() == []

    fetched = await desk.read(mail("Re: Lunch?", "Thanks.", answers=[FIRST, "<own@x>"]))
    item, (newest, earlier) = fetched.item, fetched.attachments
    assert item.id == first.id
    assert item.version != first.version
    assert item.body == "Thanks."
    assert "From: Ada <ada@example.org>" in newest.text
    assert earlier.text.index("The question.") < earlier.text.index("My answer.")
    assert "Another matter." not in earlier.text
    assert desk.box.read_count() == 0


async def test_a_draft_needs_its_own_grant_joins_its_thread_and_is_saved_once(desk):
    fetched, source = await desk.read(mail("Grüße", Message_ID=FIRST)), await desk.source()
    outgoing = OutgoingItem("draft", "Gern – um zwölf.\nFrom here it is near.", "marker123", fetched.item)  # noqa: RUF001
    with pytest.raises(Forbidden, match=r"--method POST|rota key login mail --scopes gmail\.compose"):
        await source.post(outgoing)

    await desk.allow_drafts()
    assert await source.find(outgoing) is None
    place = await source.post(outgoing)
    assert await source.find(outgoing) == await source.post(outgoing) == place
    (draft,) = (message_from_bytes(raw, policy=policy.default) for raw in desk.box.drafts())
    assert (draft["To"], draft["Subject"]) == ("ada@example.org", "Re: Grüße")
    assert draft["In-Reply-To"] == draft["References"] == FIRST
    assert draft.get_content().splitlines() == outgoing.body.splitlines()
    assert await desk.check() == []


async def test_a_strangers_copy_of_the_marker_does_not_count(desk):
    fetched = await desk.read(mail(Message_ID="<marker123@rota.invalid>", X_Rota_Draft="marker123"))
    assert await (await desk.source()).find(OutgoingItem("draft", "Yes.", "marker123", fetched.item)) is None


async def test_a_sender_that_is_no_address_gets_no_draft(desk):
    fetched = await desk.read(mail(sender="undisclosed"))
    with pytest.raises(Refused, match="not an address"):
        await (await desk.source()).post(OutgoingItem("draft", "Yes.", "marker123", fetched.item))
