import pytest


@pytest.fixture
def project(world):
    folder = world.folder / "project"
    folder.mkdir()
    (folder / "notes.txt").write_text("Buy milk.\n")
    return folder


@pytest.fixture
def agent(model, project):
    """The TOML of a workflow called `job`, on the scripted model at $3 and $15 a million tokens."""

    def toml(more="", *, settings="", **table):
        return f"""
[settings]
model = "local"
{settings}
{model.table(**{"price": (3, 15)} | table)}
[workflow.job]
prompt = "Read notes.txt."
workdir = "{project}"
{more}
"""

    return toml
