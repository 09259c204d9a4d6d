import pytest

from rota.config.advice import advice
from rota.core import agent_folders

AGENT = '[workflow.agent]\nprompt = "Go."\nworkdir = "~/app"\n'
OTHER = AGENT + '[workflow.other]\ncommand = "true"\n'


@pytest.fixture(autouse=True)
def app(home):
    (home / "app").mkdir()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (AGENT + 'precheck = "make -s test"', 4, 'add "unsandboxed:precheck" to allow'),
        (OTHER + 'precheck = "make -C ~/app"', 6, "It runs in the sandbox"),
        (
            OTHER + 'watch = { source = "command", command = ["make", "-C", "app"] }',
            6,
            '"unsandboxed:sources"',
        ),
        (OTHER + 'workdir = "~/app"', 5, "with all your powers"),
        (AGENT + '[service.web]\ncommand = "npm start"\nworkdir = "~/app"', 5, "with all your powers"),
        (AGENT + 'mcp = ["m"]\n[mcp.m]\ncommand = "sh ~/app/serve.sh"', 4, "Install it in another folder"),
        ('[workflow.a]\nprompt = "Go."\nprecheck = "test -s todo.md"', 3, "give the workflow a workdir"),
    ],
)
def test_check_says_what_an_agents_folder_changes(folder, text, line, words):
    config = folder.load(text)
    assert config.problems == []
    [problem] = advice(config)
    assert problem.line == line
    assert words in problem.message


@pytest.mark.parametrize(
    "text",
    [
        AGENT + 'precheck = "make -s test"\nworktree = true',
        AGENT + 'precheck = "curl -s https://example.com | wc"\nallow = ["unsandboxed:precheck"]',
        OTHER + 'precheck = "test -s ~/app/inbox"',
        '[workflow.a]\nprompt = "Go."\nprecheck = "curl https://example.com/health.json"',
    ],
)
def test_check_is_silent_where_nothing_changes(folder, text):
    config = folder.load(text)
    assert (config.problems, advice(config)) == ([], [])


def test_a_folder_where_a_task_was_once_asked_for_counts(folder, home):
    agent_folders.remember([str(home / "app")])
    config = folder.load('[workflow.a]\ncommand = "true"\nprecheck = "cd app && make"')
    assert ["It runs in the sandbox" in problem.message for problem in advice(config)] == [True]
