import pytest

from tests.support.model_server import calls, says
from tests.support.repository import make_repository


@pytest.mark.parametrize("later", [[], ["later"]], ids=["just landed", "worked since"])
def test_undo_stops_at_a_land_from_before_the_upgrade(released, upgrade, model, tmp_path, later):
    repository = make_repository(tmp_path / "app")
    released.write(f'[settings]\nmodel = "local"\n{model.table()}')
    model.script(calls("write_file", path="landed", content="kept\n"), says("Written."))
    released.start()("ask", "Write.", "--workdir", repository, "--worktree", "--wait")
    released("land", 1)
    for path in later:
        model.script(calls("write_file", path=path, content="regretted\n"), says("Written."))
        released("say", 1, "More.", "--wait")

    rota = upgrade()
    for path in later:
        assert path in rota("undo", 1).stdout
    assert "no write left" in rota("undo", 1, exits=1).stderr
    assert rota.json("diff", 1)["files"] == []
