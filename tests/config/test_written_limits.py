from zoneinfo import ZoneInfo

import pytest

from rota.config.loading import Loader
from rota.config.workflow import TurnLimits
from rota.config.written_limits import UNREADABLE
from rota.core.paths import Paths

JOB = '[workflow.job]\nprompt = "Go"\n'


@pytest.fixture
def edited(tmp_path):
    """The config in force after each text in turn."""
    paths = Paths(tmp_path / "config", tmp_path / "state")
    paths.workflow_files.mkdir(parents=True)

    def edited(*texts):
        loader, tables = Loader(paths), {}
        for text in texts:
            if text is None:
                paths.config_file.symlink_to("nowhere")
            else:
                paths.config_file.write_text(text)
            config = loader.load(tables, local_zone=ZoneInfo("UTC"))
            tables = config.tables
        return config

    return edited


@pytest.mark.parametrize(
    ("broken", "cap"),
    [
        ("[settings]\nday_cost = 1\ncolour = 1", 1),
        ("[settings]\nday_cost = 9\ncolour = 1", 5),
        ("[settings]\ncolour = 1", 5),
        ('[settings]\nnotify_to = ["desktop"\nday_cost = 1', 1),
        ("[setings]\nday_cost = 1", 1),
        ("[settings]\nday_cots = 1", 1),
        ("day_cost = 1", 1),
        ("[settings]\nday_cost = $1", UNREADABLE),
        ('[settings]\nday_cost = "1"', UNREADABLE),
        ("[settings]\nday_cost = 0", UNREADABLE),
        (f"[settings]\nday_cost = 5\n{JOB}day_cost = 1\nenv = {{ day_cost = 1 }}\ncolour = 1", 5),
    ],
)
def test_after_a_broken_edit_the_stricter_overall_cap_holds(edited, broken, cap):
    assert edited("[settings]\nday_cost = 5", broken).settings.day_cost == cap


def test_a_config_file_that_has_never_been_readable_may_hold_a_cap(edited):
    assert edited(None).settings.day_cost == UNREADABLE


@pytest.mark.parametrize("mistake", ["colour = 1", "not TOML at all"])
def test_a_broken_workflow_keeps_the_stricter_of_each_of_its_limits(edited, mistake):
    before = f"{JOB}run_cost = 1\nlimits = {{ tokens = 500, actions = 3 }}"
    after = f'{JOB}{mistake}\nrun_cost = 2\nday_cost = 3\ntimeout = "5m"\n'
    after += "limits = { tokens = 100, tool_calls = 7 }"
    job = edited(before, after).workflows["job"].workflow
    assert (job.run_cost, job.day_cost, job.timeout, job.limits) == (1, 3, "5m", TurnLimits(7, 100, 3))


def test_a_broken_edit_does_not_raise_a_watchers_default_cap(edited):
    watcher = f'{JOB}watch = {{ source = "command", command = ["true"] }}\n'
    assert edited(watcher).problems == []
    assert edited(watcher, f"{watcher}day_cost = 50\ncolour = 1").workflows["job"].workflow.day_cost == 10


def test_taking_a_broken_edit_back_takes_its_cap_back(edited):
    assert edited(JOB, f'{JOB}limits = {{ tokens = "few" }}').workflows["job"].workflow.run_cost == UNREADABLE
    assert edited(JOB, f"{JOB}run_cost = 1\ncolour = 1", JOB).workflows["job"].workflow.run_cost is None


MODEL = '[model.local]\nbase_url = "http://127.0.0.1:1/v1"\nname = "m"\n'
PRICE = "price = { input = 3, output = 15 }\n"


@pytest.mark.parametrize("last", [MODEL + PRICE, '[service.web]\ncommand = "true"\n'])
def test_an_overall_cap_added_at_the_end_of_the_file_holds_under_another_heading(edited, last):
    before = f"[settings]\nmax_agents = 3\n{last}"
    settings = edited(before, f"{before}day_cost = 1\nmax_agents = 1").settings
    assert (settings.day_cost, settings.max_agents) == (1, 1)


def test_a_run_cost_in_the_settings_holds_for_every_agent(edited):
    jobs = f'{JOB}[workflow.cheap]\nprompt = "Go"\nrun_cost = 1\n[workflow.plain]\ncommand = "true"\n'
    config = edited(f"[settings]\nrun_cost = 2\n{MODEL}{PRICE}{jobs}")
    caps = {name: each.workflow.run_cost for name, each in config.workflows.items()}
    assert caps == {"job": 2, "cheap": 1, "plain": None}


@pytest.mark.parametrize("mistake", ["colour = 1", "not TOML at all"])
def test_a_price_that_is_raised_beside_a_mistake_is_charged(edited, mistake):
    after = f"{MODEL}{mistake}\nprice = {{ input = 30, output = 1, cache_read = 'x' }}"
    price = edited(MODEL + PRICE, after).models["local"].price
    assert (price.input, price.output, price.cache_read) == (30, 15, None)
