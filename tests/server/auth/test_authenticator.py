import pytest

from rota.core.errors import Forbidden, Refused
from rota.server.auth.authenticator import CODE_LASTS, FORGOTTEN_AFTER, MOST_FAILURES, TooManyAttempts
from rota.store.devices import DeviceKind


async def test_a_code_expires_and_an_unused_browser_is_forgotten(world):
    await world.start("")
    authenticator = world.server.authenticator
    used, late = (authenticator.invite("console", DeviceKind.LOCAL) for _ in range(2))
    secret = authenticator.admit(used, DeviceKind.LOCAL).secret
    world.clock.jump(CODE_LASTS)
    with pytest.raises(Forbidden, match="expired"):
        authenticator.admit(late, DeviceKind.LOCAL)
    assert authenticator.recognise(secret).name == "console"
    world.clock.jump(FORGOTTEN_AFTER)
    assert authenticator.recognise(secret) is None


async def test_the_limit_on_failures_lifts_after_a_minute(world):
    await world.start("")
    for _ in range(MOST_FAILURES):
        with pytest.raises(Forbidden, match="expired"):
            world.server.authenticator.admit("a guess", DeviceKind.INVITED)
    with pytest.raises(TooManyAttempts):
        world.server.authenticator.admit("a guess", DeviceKind.INVITED)
    world.clock.advance(60)
    with pytest.raises(Forbidden, match="expired"):
        world.server.authenticator.admit("a guess", DeviceKind.INVITED)


async def test_a_revoked_device_takes_its_invitations_with_it(world):
    await world.start("")
    authenticator = world.server.authenticator
    lost, _ = (
        authenticator.recognise(authenticator.issue("phone", DeviceKind.PASSKEY).secret) for _ in range(2)
    )
    code = authenticator.invite("spare", DeviceKind.INVITED, by=lost)
    with pytest.raises(Refused, match="d2 or d1"):
        authenticator.find("phone")
    authenticator.revoke(authenticator.find("d1"))
    with pytest.raises(Forbidden, match="expired"):
        authenticator.admit(code, DeviceKind.INVITED)
