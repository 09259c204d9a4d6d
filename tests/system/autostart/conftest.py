import pytest

from tests.support import computer, daemon


@pytest.fixture
def rota(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "COMMAND", computer.COMMAND)
    with daemon.Rota(tmp_path / "rota") as rota:
        yield rota
