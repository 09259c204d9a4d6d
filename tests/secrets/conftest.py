import pytest

from rota.core.paths import Paths
from rota.secrets.keychain import Keychain
from tests.support.clock import HandClock
from tests.support.keyrings import Keyring


@pytest.fixture
def keyring(monkeypatch):
    """Out of order, as on a server, until a test says otherwise."""
    made = Keyring(monkeypatch, works=False)
    yield made
    made.answering.set()


@pytest.fixture
def clock():
    return HandClock()


@pytest.fixture
def start(anyio_backend, keyring, clock, tmp_path):
    async def as_a_daemon_does():
        keychain = Keychain(Paths(tmp_path, tmp_path), clock)
        await keychain.open()
        return keychain

    return as_a_daemon_does
