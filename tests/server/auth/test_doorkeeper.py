import pytest

from rota.core.errors import Forbidden, Refused
from rota.server.auth.authenticator import CODE_LASTS, FORGOTTEN_AFTER, MOST_FAILURES, TooManyAttempts
from rota.store.devices import Kind


async def test_a_code_expires_and_an_unused_browser_is_forgotten(world):
    await world.start("")
    doorkeeper = world.server.doorkeeper
    used, late = (doorkeeper.invite("console", Kind.LOCAL) for _ in range(2))
    secret = doorkeeper.admit(used, Kind.LOCAL).secret
    world.clock.jump(CODE_LASTS)
    with pytest.raises(Forbidden, match="expired"):
        doorkeeper.admit(late, Kind.LOCAL)
    assert doorkeeper.recognise(secret).name == "console"
    world.clock.jump(FORGOTTEN_AFTER)
    assert doorkeeper.recognise(secret) is None


async def test_the_limit_on_failures_lifts_after_a_minute(world):
    await world.start("")
    for _ in range(MOST_FAILURES):
        with pytest.raises(Forbidden, match="expired"):
            world.server.doorkeeper.admit("a guess", Kind.INVITED)
    with pytest.raises(TooManyAttempts):
        world.server.doorkeeper.admit("a guess", Kind.INVITED)
    world.clock.advance(60)
    with pytest.raises(Forbidden, match="expired"):
        world.server.doorkeeper.admit("a guess", Kind.INVITED)


async def test_a_revoked_device_takes_its_invitations_with_it(world):
    await world.start("")
    doorkeeper = world.server.doorkeeper
    lost, _ = (doorkeeper.recognise(doorkeeper.issue("phone", Kind.PASSKEY).secret) for _ in range(2))
    code = doorkeeper.invite("spare", Kind.INVITED, by=lost)
    with pytest.raises(Refused, match="d2 or d1"):
        doorkeeper.find("phone")
    doorkeeper.revoke(doorkeeper.find("d1"))
    with pytest.raises(Forbidden, match="expired"):
        doorkeeper.admit(code, Kind.INVITED)
