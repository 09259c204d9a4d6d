import os
from zoneinfo import ZoneInfo

import pytest

from rota.config import files, loading
from rota.config.text_files import LARGEST_CONFIG

THREE = """\
[workflow.a]
command = "a"
[workflow.b]
command = "b"
schedule = "@daily"
[workflow.c]
command = "c"
"""
MODEL = '[model.local]\nbase_url = "http://127.0.0.1:1/v1"\nname = "n"\n'
AGENT = '[workflow.agent]\nprompt = "hello"\nmodel = "local"\n'


def commands(config):
    return {name: parsed.workflow.command for name, parsed in config.workflows.items()}


def test_no_config_at_all_is_fine(folder):
    config = folder.load()
    assert (config.workflows, config.problems, config.settings.max_agents) == ({}, [], 4)


def test_one_invalid_workflow_of_three_costs_only_itself(folder):
    config = folder.load(THREE.replace("schedule", "shedule"))
    assert commands(config) == {"a": "a", "c": "c"}
    assert [(problem.name, problem.line) for problem in config.problems] == [("b", 5)]


@pytest.mark.parametrize("mistake", [("schedule", "shedule"), ("workflow.b", "workfow.b")])
def test_a_typo_leaves_the_last_good_version_running_while_other_edits_apply(folder, mistake):
    good = folder.load(THREE)
    config = folder.load(THREE.replace(*mistake).replace('"b"', '"new"').replace('"c"', '"new"'))
    assert commands(config) == {"a": "a", "b": "b", "c": "new"}
    assert config.workflows["b"] is good.workflows["b"]
    assert [problem.name for problem in config.problems] == ["b"]


def make_pipe(path):
    path.unlink()
    os.mkfifo(path)


def make_dangling(path):
    path.unlink()
    path.symlink_to("unmounted")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(THREE + "oops"),
        lambda path: os.truncate(path, LARGEST_CONFIG + 1),
        make_pipe,
        make_dangling,
    ],
)
def test_a_damaged_file_keeps_its_workflows_across_a_restart(folder, damage):
    good = folder.load(THREE)
    damage(folder.paths.config_file)
    folder.load()
    folder.restart()
    config = folder.load()
    assert config.tables == good.tables
    assert [problem.name for problem in config.problems] == [None]


def test_a_workflows_folder_that_cannot_be_listed_keeps_its_workflows(folder):
    folder.write(THREE, "workflows/three.toml")
    good = folder.load()
    folder.paths.workflow_files.rename(folder.root / "away")
    folder.paths.workflow_files.symlink_to("unmounted")
    config = folder.load()
    assert (config.tables, len(config.problems)) == (good.tables, 1)


def test_a_deleted_workflow_is_gone(folder):
    folder.load(THREE)
    assert commands(folder.load('[workflow.a]\ncommand = "a"')) == {"a": "a"}


def test_a_deleted_model_stays_for_as_long_as_a_kept_workflow_needs_it(folder):
    folder.load(MODEL + AGENT)
    for _ in range(2):
        config = folder.load(AGENT + AGENT.replace("agent", "newcomer"))
        assert (list(config.models), list(config.workflows)) == (["local"], ["agent"])
        assert [problem.name for problem in config.problems] == ["agent", "newcomer"]
    assert folder.load("").models == {}


def test_a_workflow_in_a_broken_file_keeps_a_model_deleted_elsewhere(folder):
    folder.write(AGENT, "workflows/agent.toml")
    folder.load(MODEL)
    folder.write("oops", "workflows/agent.toml")
    assert list(folder.load("").models) == ["local"]


def test_a_typo_in_a_models_header_blames_only_the_model(folder):
    folder.load(MODEL + AGENT)
    config = folder.load(MODEL.replace("[model", "[modle") + AGENT)
    assert ([problem.name for problem in config.problems], list(config.workflows)) == (["local"], ["agent"])


def test_a_second_definition_names_both_places_and_the_one_in_force_stays(folder):
    own = folder.write('\n#\n[workflow.a]\ncommand = "old"', "workflows/a.toml")
    folder.load()
    config = folder.load(THREE)
    [problem] = config.problems
    assert commands(config)["a"] == "old"
    assert problem.file == str(folder.paths.config_file)
    assert f"{own}:2" in problem.message


def test_a_workflow_can_move_to_another_file(folder):
    folder.load(THREE)
    moved = folder.write(THREE, "workflows/moved.toml")
    config = folder.load("")
    assert (config.problems, config.workflows["a"].table.file) == ([], str(moved))


def test_settings_belong_in_the_main_file(folder):
    folder.write("[settings]\nmax_agents = 9", "workflows/a.toml")
    config = folder.load()
    assert config.settings.max_agents == 4
    assert "rota.toml" in config.problems[0].message


def test_editor_droppings_are_ignored(folder):
    for name in (".#a.toml", ".a.toml.swp", "a.toml~", "#a.toml#", "._a.toml", "notes.md"):
        folder.write("not toml", f"workflows/{name}")
    assert folder.load().problems == []


def test_a_file_saved_on_windows_reads_the_same(folder):
    text = '[workflow.a]\nprompt = """one\ntwo"""\n[workflow.b]\noops = 1\n'
    clean = folder.load(text)
    folder.restart()
    saved = folder.load(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (saved.tables, saved.problems) == (clean.tables, clean.problems)


def test_only_what_changed_is_rebuilt(folder):
    first = folder.load(THREE + "env = { A = 1 }")
    second = folder.load(THREE + "env = { A = true }")
    assert second.workflows["b"] is first.workflows["b"]
    assert second.workflows["c"].workflow.env == {"A": "true"}
    folder.zone = ZoneInfo("Asia/Tokyo")
    travelled = folder.load()
    assert travelled.workflows["a"] is first.workflows["a"]
    assert travelled.workflows["b"] is not first.workflows["b"]


def test_too_many_workflows_in_one_file_are_refused_unread(folder):
    [problem] = folder.load("".join(f"[workflow.w{n}]\n" for n in range(50_002))).problems
    assert "50,000" in problem.message


def test_past_the_limit_those_already_in_force_keep_their_places(folder, monkeypatch):
    monkeypatch.setattr(loading, "MOST_WORKFLOWS", 3)
    folder.write(THREE, "workflows/three.toml")
    folder.load()
    config = folder.load('[workflow.new]\ncommand = "x"')
    assert (list(config.workflows), len(config.problems)) == (["a", "b", "c"], 1)


def test_new_removed_and_linked_files_are_noticed(folder, home):
    (target := home / "dotfile.toml").write_text(THREE)
    assert folder.loader.changed()
    for change in (
        lambda: folder.paths.config_file.symlink_to(target),
        lambda: target.write_text(""),
        lambda: folder.write(THREE, "workflows/a.toml"),
        lambda: folder.write("", "workflows/a.toml"),
        lambda: (folder.root / "workflows/a.toml").unlink(),
    ):
        folder.load()
        assert not folder.loader.changed()
        change()
        assert folder.loader.changed()


def test_an_idle_look_is_bounded_yet_reaches_every_file(folder, monkeypatch):
    paths = [folder.write("", f"workflows/{n:03}.toml") for n in range(files.SLICE * 3)]
    folder.load()
    paths[files.SLICE * 2 + 1].write_text(THREE)
    looked, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: looked.append(path) or stat(path))
        noticed = [folder.loader.changed() for _ in range(4)]
    assert noticed[-2:] == [True, True]
    assert len(looked) <= 4 * (files.SLICE + files.RECENT + 2)


@pytest.mark.parametrize(
    ("line", "says"),
    [('command =\u00a0"true"', "Column 10 holds an invisible"), ("```", "Remove anything else")],
)
def test_what_came_along_with_pasted_text_is_pointed_out(folder, line, says):
    (problem,) = folder.load(f"[workflow.backup]\n{line}\n").problems
    assert problem.line == 2
    assert says in problem.message
