import pytest

from rota.sandbox.quarantine import Quarantine
from tests.sandbox.trials import write

pytestmark = pytest.mark.anyio


async def test_a_file_in_doubt_is_set_aside_and_put_back(agent, open_tui, tmp_path):
    file = write(tmp_path.resolve() / "project/CLAUDE.md", "Be brief.")
    Quarantine(agent.paths.aside).leave(1, str(file), None)
    async with open_tui(agent) as person:
        await person.sees("Needs you (1)", "│ Be brief.", "a keep", "d set aside")
        await person.press("d")
        await person.until(lambda: [need["moved"] for need in person.app.needs] == [True])
        assert not file.exists()
        await person.press("down")
        await person.sees("a put back", "D delete")
        await person.press("a")
        await person.sees("Nothing needs you.")
    assert file.read_text() == "Be brief."
