import math

import pytest

from rota.config.workflow import argv


def workflow(folder, keys):
    config = folder.load(f"[workflow.job]\n{keys}\n")
    assert config.problems == []
    return config.workflows["job"].workflow


def test_a_bare_command_gets_the_defaults(folder):
    job = workflow(folder, 'command = "date"')
    assert (job.timeout_seconds, job.on_overlap, job.keep_runs, job.is_agent) == (3600, "skip", None, False)
    assert argv(job.command) == ["/bin/sh", "-c", "date"]
    assert argv(workflow(folder, 'command = ["echo", "a b"]').command) == ["echo", "a b"]


def test_paths_start_from_home_or_the_defining_file(folder, home):
    folder.write(
        '[workflow.a]\nprompt_file = "p.md"\nworkdir = "~/src"\nread_paths = "../n"', "workflows/a.toml"
    )
    job = folder.load().workflows["a"].workflow
    assert job.prompt_file == str(folder.root / "workflows/p.md")
    assert job.workdir == str(home / "src")
    assert job.read_paths == (str(folder.root / "n"),)


def test_variables_without_quotes_mean_what_was_typed(folder):
    job = workflow(
        folder, 'command = "x"\nenv = { PYTHON = 3.10, PORT = 80, DEBUG = true, DAY = 2030-01-02 }'
    )
    assert job.env == {"PYTHON": "3.10", "PORT": "80", "DEBUG": "true", "DAY": "2030-01-02"}


@pytest.mark.parametrize(("written", "within"), [("true", math.inf), ("false", 0), ('"6h"', 21600), ("0", 0)])
def test_catch_up_is_a_yes_a_no_or_a_lateness(folder, written, within):
    assert (
        workflow(folder, f'command = "x"\nschedule = "@daily"\ncatch_up = {written}').catch_up_within
        == within
    )


def test_toml_dates_mean_the_same_as_quoted_ones(folder):
    keys = '[workflow.a]\ncommand = "x"\nschedule = "@daily"\n'
    bare = folder.load(keys + "starts = 2030-03-01 09:00:00\nuntil = 2030-04-01")
    quoted = folder.load(keys + 'starts = "2030-03-01 09:00"\nuntil = "2030-04-01"')
    assert bare.problems == quoted.problems == []
    assert bare.workflows["a"].timetable.sentence == quoted.workflows["a"].timetable.sentence


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('shedule = "@daily"', "Did you mean 'schedule'?"),
        ('Schedule = "@daily"', "Did you mean 'schedule'?"),
        ("zzz = 1", "rota schema"),
        ("catch_up = true", "only with schedule"),
        ('model = "ollama:x"', "only with prompt or prompt_file"),
        ('run_if = "fails"', "only with precheck"),
        ('prompt = "hello"', "beside command"),
        ('retries = "2"', "a whole number from 0 to 100"),
        ("retries = true", "a whole number"),
        ("keep_runs = 0", "from 1 to"),
        ("timeout = 30", 'timeout = "45m"'),
        ('timeout = "soon"', "not a duration"),
        ('on_overlap = "wait"', '"queue", "replace" or "skip"'),
        ('tty = "yes"', "true or false"),
        ("precheck = []", "empty"),
        ('precheck = ["sleep", 1]', "a list of text"),
        ('precheck = ["a\\u0000"]', "NUL"),
        ('workdir = ""', "empty"),
        ('ping = "example.com/x"', "https://"),
        ('ping = "http://host:port/"', "https://"),
        ('env = ["A=1"]', "a table of names and values"),
        ('env = { "A=1" = "" }', "name alone"),
        ('schedule = "61 * * * *"', "schedule"),
    ],
)
def test_a_bad_key_is_named_with_its_line_and_the_way_out(folder, line, words):
    config = folder.load(f'[workflow.job]\ncommand = "date"\n\n{line}\n')
    [problem] = config.problems
    assert str(problem).startswith(f"{folder.root}/rota.toml:4: workflow 'job', key '{line.split()[0]}': ")
    assert words in problem.message
    assert (problem.kind, problem.name, config.workflows) == ("workflow", "job", {})


MODEL = '[model.m]\nbase_url = "http://127.0.0.1:1/v1"\nname = "n"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('[workflow.a]\nschedule = "@daily"', 1, "command, prompt or prompt_file"),
        ('[workflow.a]\ncommand = "x"\nschedule = "@daily"\ntimezone = "Mars/Base"', 4, "Mars/Base"),
        ('[workflow.a]\nprompt = "x"\ntty = true', 3, "only with command"),
        ('[workflow.a]\nprompt = "x"\nmodel = "antropic:x"', 3, "Did you mean 'anthropic'?"),
        ('[workflow.a]\nprompt = "x"\nmodel = "gpt"', 3, "provider:name"),
        ('\n\n#\n[workflow."../x"]\ncommand = "x"', 2, "A name is made of"),
        (f'[workflow.{"a" * 65}]\ncommand = "x"', 1, "at most 64"),
        ('[workflows.a]\ncommand = "x"', 1, "Did you mean 'workflow'?"),
        ('[workflow]\ncommand = "x"', 2, "[workflow.NAME]"),
        ('[[workflow]]\ncommand = "x"', 1, "[workflow.NAME]"),
        ('[[workflow.a]]\ncommand = "x"', 1, "single brackets"),
        ("max_agents = 2", 1, "outside any table"),
        ("[zebra]", 1, "no kind of table"),
        ('[settings]\nlisten = "7682"', 2, "HOST:PORT"),
        ('[settings]\nlisten = "localhost:70000"', 2, "HOST:PORT"),
        ('[model.m]\nname = "n"', 1, "'base_url': It is missing"),
        (MODEL + "price = { input = 1.0 }", 4, "input and output"),
        (MODEL + "price = { input = nan, output = 1 }", 4, "input and output"),
        (MODEL + "price = { input = -1, output = 1 }", 4, "negative"),
        (MODEL + 'request_timeout = "0"', 4, "longer than zero"),
        ("[workflow.a]\ncommand = “date”", 2, "straight quotes"),
        ('[workflow.a]\nprompt = """never\nclosed\n[workflow.b]\ncommand = "x"\n', 2, "not valid TOML"),
        ('[workflow.a]\ncommand = "x"\n[workflow.a]\ncommand = "y"', 3, "rota.toml:1"),
        ("a = " + "[" * 5000, 1, "too deeply"),
        ("a = " + "9" * 5000, 1, "too long"),
        (b"# one\n# caf\xe9\n", 2, "UTF-8"),
        (b"# one\n\0", 2, "NUL"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_or_file_is_located(folder, text, line, words):
    [problem] = folder.load(text).problems
    assert problem.line == line
    assert words in problem.message


def test_a_key_pasted_in_place_of_its_name_is_not_repeated(folder):
    [problem] = folder.load(MODEL + 'key = "sk-very-secret"').problems
    assert "not the key itself" in problem.message
    assert "secret" not in str(problem)


def test_text_that_looks_like_toml_inside_a_prompt_does_not_mislead_the_line(folder):
    [problem] = folder.load('''
        [workflow.a]  # [not a header
        prompt = """
        [workflow.b]
        retries = "x" \\"""
        """
        precheck = [
          "]", # "
          '[',
        ]
        [ workflow . "b" ]
        command = 'x'
        retries = -1
    ''').problems
    assert (problem.name, problem.line) == ("b", 12)
