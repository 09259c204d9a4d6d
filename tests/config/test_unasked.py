import pytest

UNASKED = '[workflow.x]\nwithout_asking = true\nprompt = "Go."\n'
REVIEW = UNASKED + 'then = "review"\nwatch = { source = "github", repo = "acme/app", key = "github" }\n'
DRAFT = UNASKED + 'then = "draft"\nwatch = { source = "gmail", key = "mail" }\n'
TRUSTING = REVIEW + "trust_events = true\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (REVIEW + 'env_file = "a.env"', "env_file"),
        (DRAFT + 'env_file = "a.env"', "env_file"),
        (REVIEW + 'workdir = "~/app"', "any file in workdir"),
        (REVIEW + 'gather = { source = "gmail", key = "mail" }', "gather"),
        (REVIEW + 'mcp = ["m"]\n[mcp.m]\ncommand = "serve"', "mcp"),
        (TRUSTING + 'allow = ["gh"]', "a command in allow"),
        (TRUSTING + 'allow_hosts = ["10.0.0.5:8080"]', "private address"),
        (TRUSTING + '[settings]\njudge = "anthropic:claude-sonnet-5-5"', "judge"),
    ],
)
def test_what_could_put_private_text_in_an_unread_post_is_refused_at_load(folder, text, words):
    config = folder.load(text)
    [problem] = config.problems
    assert (problem.line, config.workflows) == (2, {})
    assert words in problem.message


@pytest.mark.parametrize(
    "text",
    [
        REVIEW + 'workdir = "~/app"\nworktree = true\nenv = { CI = "1" }',
        REVIEW + 'allow = ["gh"]',
        TRUSTING + 'allow = ["edit:folder"]\nallow_hosts = ["docs.python.org"]',
        DRAFT + 'workdir = "~/notes"',
    ],
)
def test_the_rest_may_still_go_out_unasked(folder, text):
    assert folder.load(text).problems == []
