import pytest

from rota.server.console.rendering import words


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("rota key add forge --host git.test --method GET", "<b>Settings → Keys</b>"),
        ("rota unlock", "<b>Settings → Unlock</b>"),
        ("rota trigger backup", "<b>Run now</b>"),
        ("rota trigger reviews --item 7", "<code>rota trigger reviews --item 7</code>"),
        ("rota key login mail", "<code>rota key login mail</code>"),
    ],
)
def test_a_command_gives_way_to_a_control_only_if_that_does_the_same(command, shown):
    assert words(f"Use `{command}`.") == f"Use {shown}."
