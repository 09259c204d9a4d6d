import asyncio

import pytest

from rota.connectors.mail import gmail as gmail_module
from rota.connectors.source import OutgoingItem, Throttled, UnknownResult
from rota.core.errors import Forbidden
from rota.secrets.sending import send
from tests.support.mail import mail
from tests.support.mail.gmail import Refusal
from tests.support.world import ApiError


def numbered(numbers):
    return [mail(str(number)) for number in numbers]


def failing(call, fault, *, after=0):
    calls = iter(range(1000))

    def hook(called):
        if called == call and next(calls) >= after:
            raise fault

    return hook


async def test_a_first_look_is_at_the_newest_but_all_that_comes_later_is_listed(gmail, google, monkeypatch):
    monkeypatch.setattr(gmail_module, "FIRST_LISTING", 10)
    google.page_size = 7
    google.deliver(*numbered(range(30)))
    assert len(await gmail.check(existing=True)) == 30
    gmail.cursor = None
    assert await gmail.titles() == [str(number) for number in range(20, 30)]
    google.deliver(*numbered(range(30, 55)))
    assert await gmail.titles() == [str(number) for number in range(30, 55)]
    assert "messages.get raw" not in google.calls


async def test_a_check_that_finds_nothing_is_one_request(gmail, google):
    google.deliver(mail())
    await gmail.check()
    google.calls.clear()
    await gmail.check()
    assert google.calls == ["getProfile"]


async def test_a_search_narrows_the_mail_and_labels_have_their_names(gmail, google):
    await gmail.check(search="subject:Invoice")
    google.deliver(mail("Lunch?"), mail("Invoice"), labels=["INBOX", "Label_1"])
    (item,) = await gmail.check(search="subject:Invoice")
    assert (item.title, item.fields["labels"]) == ("Invoice", ["INBOX", "Customers"])


async def test_own_mail_that_the_search_finds_is_no_news_unless_it_is_a_note_to_self(gmail, google):
    google.send(mail("To Ada", sender=google.address, To="ada@example.org"))
    google.deliver(mail("A draft"), labels=["DRAFT"])
    google.deliver(mail("Try", sender=google.address), labels=["SENT", "INBOX"])
    assert await gmail.titles(search="in:anywhere") == ["Try"]


async def test_mail_that_the_search_is_slow_to_show_is_not_lost(gmail, google):
    await gmail.check()
    google.deliver(mail())
    google.unindexed = {google.messages[-1]["id"]}
    assert await gmail.titles() == []
    google.unindexed = set()
    assert await gmail.titles() == ["Lunch?"]


async def test_after_a_month_away_what_came_meanwhile_is_found_without_the_history(gmail, google, world):
    google.deliver(mail("Old"))
    world.clock.jump(86400)
    await gmail.check()
    world.clock.jump(30 * 86400)
    google.deliver(mail("Meanwhile"))
    google.oldest_history = 2
    assert await gmail.titles() == ["Meanwhile"]


async def test_a_backlog_that_meets_the_rate_limit_is_worked_off_over_several_checks(gmail, google):
    await gmail.check()
    google.deliver(*numbered(range(20)))
    google.before = failing("messages.get", Refusal(429), after=8)
    titles = await gmail.titles()
    with pytest.raises(Throttled) as throttled:
        await gmail.check()
    assert throttled.value.seconds == 900
    google.before = lambda call: None
    assert titles + await gmail.titles() == [str(number) for number in range(20)]


@pytest.mark.parametrize("fault", [ConnectionResetError(), Refusal(503)])
async def test_a_lost_answer_to_a_draft_is_unclear_and_the_draft_is_found(gmail, google, fault):
    await gmail.allow_drafts()
    outgoing, source = (
        OutgoingItem("draft", "Yes.", "marker123", (await gmail.read(mail())).item),
        await gmail.source(),
    )
    google.after = failing("drafts.create", fault)
    with pytest.raises(UnknownResult):
        await source.post(outgoing)
    assert await source.find(outgoing) == outgoing.item.url


@pytest.mark.parametrize("key", ["mail", "mail:drafts"])
@pytest.mark.parametrize("path", ["messages/send", "drafts/send"])
async def test_neither_grant_can_send(gmail, google, key, path):
    await gmail.allow_drafts()
    with pytest.raises(Forbidden):
        await send(gmail.keychain, key, "POST", f"{google.url}/gmail/v1/users/me/{path}")


async def test_an_hour_later_the_token_is_renewed_once_and_stays_secret(gmail, google, world):
    world.clock.jump(3600)
    await asyncio.gather(gmail.check(), gmail.check())
    assert google.calls.count("refresh_token") == 1
    assert {[*google.access_tokens][-1], *google.refresh_tokens} <= set(gmail.keychain.secrets())


async def test_a_sign_in_outlives_a_restart(gmail, google, world):
    await world.restart(away=86400)
    gmail.keychain = world.engine.keychain
    google.deliver(mail())
    assert await gmail.titles() == ["Lunch?"]


async def test_a_revoked_sign_in_says_how_to_sign_in_again(gmail, google):
    google.access_tokens.clear()
    google.refresh_tokens.clear()
    with pytest.raises(Forbidden, match=r"expired or was revoked.*7 days.*`rota key login mail`"):
        await gmail.check()


async def test_a_box_left_unticked_stores_nothing(gmail, google):
    google.withholds_scope = True
    with pytest.raises(ApiError, match="did not let Rota save drafts"):
        await gmail.allow_drafts()
    assert list(gmail.keychain.bindings()) == ["mail"]


async def test_removing_the_key_removes_its_grant_to_draft(gmail):
    await gmail.allow_drafts()
    await gmail.keychain.remove("mail")
    assert gmail.keychain.bindings() == {}
