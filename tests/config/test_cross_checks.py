import subprocess
import sys

import pytest

from rota.core.errors import Invalid

AGENT = '[workflow.job]\nprompt = "Go."\n'
MODELS = """
[model.unpriced]
base_url = "http://127.0.0.1:1"
name = "n"
[model.free]
base_url = "http://127.0.0.1:1"
name = "n"
price = { input = 0, output = 0 }
"""


@pytest.mark.parametrize(
    "keys",
    [
        'model = "unpriced"',
        'model = "free"\njudge = "unpriced"',
        'helper = "unpriced"',
        'model = "ollama:gpt-4o"',
        'model = "anthropic:no-such-model"',
    ],
)
@pytest.mark.parametrize("cap", ["run_cost = 2", "day_cost = 2", "[settings]\nday_cost = 2"])
def test_a_cap_on_a_model_with_no_known_price_is_refused(folder, keys, cap):
    assert folder.load(f"{AGENT}{keys}\n{MODELS}").problems == []
    folder.last_good = {}
    config = folder.load(f"{AGENT}{keys}\n{cap}\n{MODELS}")
    [problem] = config.problems
    assert "price = {" in problem.message
    assert problem.line > 1
    assert config.workflows == {}


@pytest.mark.parametrize("keys", ["", 'model = "free"', 'model = "openai-chat:gpt-4o"'])
def test_a_cap_stands_on_a_stated_or_a_public_price(folder, keys):
    assert folder.load(f"{AGENT}run_cost = 2\n{keys}\n{MODELS}").problems == []


def test_an_overall_cap_is_never_dropped_for_a_default_model_with_no_price(folder):
    config = folder.load(
        f'[settings]\nmodel = "unpriced"\nday_cost = 5\n{AGENT}[workflow.plain]\ncommand = "true"\n{MODELS}'
    )
    assert [(problem.kind, problem.line) for problem in config.problems] == [("settings", 3), ("workflow", 4)]
    assert (config.settings.day_cost, list(config.workflows)) == (5, ["plain"])


def test_removing_a_price_later_is_reported(folder):
    capped = f'{AGENT}model = "free"\nrun_cost = 2\n{MODELS}'
    folder.load(capped)
    assert "[model.free]" in folder.load(capped.replace("price =", "#")).problems[0].message


def test_a_client_cannot_add_a_cap_that_could_not_hold(folder):
    folder.write(MODELS)
    with pytest.raises(Invalid, match="no known price"):
        folder.editor().add("workflow", "job", {"prompt": "Go.", "model": "unpriced", "run_cost": 1})
    assert not folder.paths.workflow_files.exists()


def test_the_price_list_stays_out_of_the_process_that_loads(folder):
    folder.write(f'{AGENT}model = "openai:gpt-4o"\nrun_cost = 2')
    program = (
        "import pathlib, sys, zoneinfo; from rota.config.loading import Loader, Paths\n"
        "loader = Loader(Paths(pathlib.Path.cwd(), pathlib.Path.cwd()))\n"
        "config = loader.load({}, local_zone=zoneinfo.ZoneInfo('UTC'))\n"
        "print(*config.workflows, 'genai_prices' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=folder.root) == b"job False\n"


@pytest.mark.parametrize("workdir", ["/", "~", "~/..", "~/link", ".", "workflows", "tasks"])
def test_an_agent_is_not_given_home_or_rotas_own_folders_but_a_command_is(folder, home, workdir):
    (home / "link").symlink_to(folder.root)
    config = folder.load(
        f'{AGENT}workdir = "{workdir}"\n[workflow.plain]\ncommand = "ls"\nworkdir = "{workdir}"'
    )
    assert [(problem.name, problem.line) for problem in config.problems] == [("job", 3)]
    assert list(config.workflows) == ["plain"]
