import sqlite3
from contextlib import closing

import httpx2
import pytest

from tests.drills.inspection import HOOK_SECRET, deliver, port_of
from tests.support.daemon import Rota

SETTINGS = '[settings]\nlisten = "127.0.0.1:0"\n'


@pytest.fixture
def rota(tmp_path):
    with Rota(tmp_path / "rota") as rota:
        yield rota


def test_a_revoked_sign_in_stays_out_and_a_webhook_that_is_sent_again_runs_once(rota, tmp_path):
    rota.write(SETTINGS)
    rota.start()("key", "add", "hook", input=HOOK_SECRET)
    rota.write(f'{SETTINGS}[workflow.hook]\nwatch = {{ source = "webhook", key = "hook" }}\ncommand = "true"')
    signed_in = httpx2.get(rota.client.post("links")["link"], trust_env=False)
    cookie = {"Cookie": signed_in.headers["set-cookie"].partition(";")[0]}

    def status():
        url = f"http://127.0.0.1:{port_of(rota)}/api/status"
        return httpx2.get(url, headers=cookie, trust_env=False).status_code

    assert status() == 200
    rota("backup", backup := tmp_path / "monday.db")
    deliver(port_of(rota), "hook", b"once")
    first = rota.run_of("hook", "success")
    assert "rota down" in rota("restore", backup, exits=1).stderr

    rota.stop()
    said = rota.json("restore", backup)
    assert "signed out" in said["words"]
    rota.start()
    assert (status(), rota.client.get("devices")) == (401, [])
    deliver(port_of(rota), "hook", b"once")
    assert [run["outcome"] for run in rota.client.get("runs")] == ["skipped"]
    deliver(port_of(rota), "hook", b"new")
    assert rota.run_of("hook", "success")["id"] > first["id"]

    rota.stop()
    rota("restore", f"{said['kept']}/rota.db")
    assert [run["id"] for run in rota.start().client.get("runs")] == [first["id"]]


def test_with_no_backup_a_damaged_database_is_kept_and_work_starts_afresh(rota):
    rota.write(f'{SETTINGS}[workflow.job]\ncommand = "true"')
    rota.paths.database.write_bytes(b"Not a database. " * 500)
    assert "either" in rota("restore", exits=None).stderr
    assert "spend is not known" in rota("restore", "--empty").stdout
    (kept,) = rota.folder.glob("before-restore/*/rota.db")
    assert kept.read_bytes() == b"Not a database. " * 500
    with closing(sqlite3.connect(rota.paths.database)) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (0,)
    assert rota.paths.database.stat().st_mode & 0o777 == 0o600
    rota.start()("trigger", "job", "--wait")
