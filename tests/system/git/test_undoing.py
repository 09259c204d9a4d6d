import resource
from pathlib import Path

import pytest
from msgspec.structs import replace

from rota.core.errors import Refused
from rota.core.protocol.entries import Change
from rota.sandbox.files import Contents, digest, kept_path
from rota.system.undo import undo
from tests.sandbox.trials import write


@pytest.fixture
def keep(tmp_path):
    return str(tmp_path / "keep")


@pytest.fixture
def file(tmp_path):
    return write(tmp_path.resolve() / "folder/run", "new", 0o755)


@pytest.fixture
def change(file, keep):
    write(Path(kept_path(keep, digest(Contents(b"old")))), "old")
    return Change("call", str(file), "", digest(Contents(b"old")), digest(Contents(b"new")))


def test_undoing_brings_back_the_old_contents_and_can_be_finished_after_a_crash(change, file, keep):
    undo([change], keep)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("old", 0o755)
    undo([change], keep)
    assert file.read_text() == "old"


def test_a_full_disk_half_way_puts_back_what_was_already_undone(change, file, keep):
    made = write(file.with_name("made"), "x", 0o640)
    write(Path(kept_path(keep, digest(Contents(b"long" * 100)))), "long" * 100)
    shortened = replace(change, before=digest(Contents(b"long" * 100)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(Refused, match=r"Nothing was undone.*File too large"):
            undo([Change("call", str(made), "", None, digest(Contents(b"x"))), shortened], keep)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (file.read_text(), made.read_text(), made.stat().st_mode & 0o777) == ("new", "x", 0o640)


def test_an_edit_made_between_two_of_the_agents_writes_is_not_lost(change, file, keep):
    earlier = replace(change, before=None, after=digest(Contents(b"before the person's edit")))
    with pytest.raises(Refused, match="between the agent's writes"):
        undo([change, earlier], keep)
    assert file.read_text() == "new"


def test_later_work_is_not_lost(change, file, keep):
    file.write_text("mine")
    with pytest.raises(Refused, match="has changed since"):
        undo([change], keep)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("swapped", ["folder", "folder/run"])
def test_a_link_planted_since_is_not_followed(change, file, keep, tmp_path, swapped):
    (tmp_path / swapped).rename(tmp_path / "elsewhere")
    (tmp_path / swapped).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refused):
        undo([change], keep)
    assert file.read_text() == "new"


def test_old_contents_that_are_gone_are_not_made_up(change, file, keep):
    Path(kept_path(keep, change.before)).unlink()
    with pytest.raises(Refused, match="no longer kept"):
        undo([change], keep)
    assert file.read_text() == "new"
