import time

import pytest

from rota.schedule.zones import LocalZone


@pytest.fixture(autouse=True)
def zone_restored(monkeypatch):
    yield
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


def test_the_zone_follows_the_computer_and_survives_a_bad_name(monkeypatch, caplog):
    zone = LocalZone()
    assert zone.current().key == "UTC"
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert zone.current().key == "Asia/Tokyo"
    monkeypatch.setenv("TZ", "Mars/Base")
    assert zone.current().key == zone.current().key == "Asia/Tokyo"
    assert caplog.text.count("Set TZ") == 1
