import asyncio
import sqlite3

import pytest

from rota.store import workflows
from rota.store.database import LARGEST_RESTING_LOG, Store, StoreError


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path / "rota.db")
    yield opened
    opened.close()


def test_a_damaged_file_is_refused_and_left_as_it_is(tmp_path):
    (tmp_path / "rota.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match="rota restore FILE"):
        Store(tmp_path / "rota.db")
    assert (tmp_path / "rota.db").read_bytes() == b"not a database" * 100


def test_a_file_from_a_newer_rota_is_refused(store):
    store.db.execute("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="newer Rota"):
        Store(store.path)


def test_a_full_database_records_nothing_and_acts_on_nothing(store):
    acted = []

    def fill():
        with store.transaction() as db:
            store.after_commit(lambda: acted.append(True))
            workflows.create(db, "x" * 100_000)

    store.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="full"):
        fill()
    assert (acted, workflows.every(store.db)) == ([], [])


def test_the_write_ahead_log_shrinks_again_after_a_large_write(store):
    for name in ("x" * LARGEST_RESTING_LOG, "a", "b"):
        with store.transaction() as db:
            workflows.create(db, name)
    assert store.path.with_name("rota.db-wal").stat().st_size <= LARGEST_RESTING_LOG


@pytest.mark.anyio
async def test_a_stopping_daemon_does_not_wait_for_room(store):
    store.db.execute("PRAGMA max_page_count = 1")
    waiting = store.write_batched(lambda db: workflows.create(db, "x" * 100_000))
    store.recover()
    assert not waiting.done()
    store.stop_waiting()
    assert waiting.cancelled()


@pytest.mark.anyio
async def test_one_bad_write_does_not_take_its_neighbours_with_it(store):
    writes = [store.write_batched(lambda db, name=name: workflows.create(db, name)) for name in "aab"]
    first, twin, last = await asyncio.gather(*writes, return_exceptions=True)
    assert isinstance(twin, sqlite3.IntegrityError)
    assert workflows.names(store.db, [first, last]) == {first: "a", last: "b"}


@pytest.mark.anyio
async def test_a_statement_that_sqlite_rejects_is_not_taken_for_a_full_disk(store):
    rejected = store.write_batched(lambda db: db.execute("UPDATE nowhere SET nothing_at_all = 1"))
    sound = store.write_batched(lambda db: workflows.create(db, "a"))
    await asyncio.sleep(0)
    assert store.write_error is None
    assert isinstance(rejected.exception(), sqlite3.OperationalError)
    assert workflows.names(store.db, [await sound]) == {await sound: "a"}
