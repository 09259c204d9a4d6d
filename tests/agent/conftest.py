import pytest

from tests.agent.daemon_side import Runner


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """One child for most tests, because importing the SDKs takes seconds."""
    with Runner(tmp_path_factory.mktemp("runner")) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    made = tmp_path.resolve() / "folder"
    made.mkdir()
    (made / "notes.txt").write_text("Buy oat milk.\n")
    return made
