"""Git on a folder that an agent can write. Each configured program would leave a file outside it."""

import pytest

from rota.core import agent_folders
from rota.sandbox import isolation, names
from rota.system.git.commands import Git
from rota.system.git.repository import Base, Repository
from tests.support.repository import commit, make_repository, sh


@pytest.fixture
def canary(tmp_path):
    return tmp_path / "it ran"


@pytest.fixture
def project(tmp_path):
    made = make_repository(tmp_path / "project")
    agent_folders.remember([str(made)])
    return made


@pytest.mark.parametrize("has_sandbox", [True, False])
def test_asking_whether_a_file_is_tracked_runs_nothing_that_a_partial_clone_names(
    tmp_path, canary, monkeypatch, has_sandbox
):
    (tmp_path / "node_modules").mkdir()
    clone = make_repository(tmp_path / "node_modules/x")
    sh(
        clone,
        f"""
        git sparse-checkout set --cone --sparse-index other
        tree=$(git rev-parse HEAD:app); rm -f .git/objects/$(echo $tree | sed 's|..|&/|')
        git config core.repositoryFormatVersion 1; git config extensions.partialClone o
        git config remote.o.url .; git config remote.o.promisor true
        git config remote.o.uploadpack "touch '{canary}'; false"
        echo KEY=1 > .env
        git ls-files .env >/dev/null 2>&1 || true
        """,
    )
    canary.unlink()  # So plain git does run it.
    if not has_sandbox:
        monkeypatch.setattr(isolation, "why_unavailable", lambda: "There is none.")
    assert names.is_credential(str(clone / ".env"))
    assert not canary.exists()


def test_a_tracked_file_is_known_as_such_in_a_linked_worktree(project, tmp_path):
    commit(project, "echo PORT=1 > .env")
    sh(project, "git worktree add ../linked; echo KEY=1 > ../linked/.env.local")
    files = [str(tmp_path / "linked" / name) for name in (".env", ".env.local")]
    assert names.untracked(files) == files[1:]


def test_a_command_can_read_the_history_of_a_linked_worktree_and_none_of_its_keys(project, tmp_path, run):
    sh(project, "git worktree add ../linked; git remote add origin https://me:s3cret@example.com/app")
    sh(project, "mkdir -p .git/git-crypt/keys; echo s3cret > .git/git-crypt/keys/default")
    sh(project, "git config extensions.worktreeConfig true")
    sh(tmp_path / "linked", "git config --worktree http.extraHeader s3cret; echo more >> README")
    linked = str(tmp_path / "linked")
    assert run("git status -sb", folder=linked) == "## linked\n M README\n"
    assert run(f"grep -rs s3cret {project}; cat {project}/README 2>/dev/null", folder=linked) == ""
    run("git commit -am more; git branch other", folder=linked)
    assert sh(project, "git rev-list --all --count; git branch --list other") == "1"


@pytest.mark.parametrize("pointer", ["{0}/.git", "{0}/.git/worktrees/linked", "made-up"])
def test_an_agent_cannot_pass_its_folder_off_as_a_worktree_of_your_repository(project, folder, run, pointer):
    sh(project, "git worktree add ../linked")
    sh(folder, f"cp -r {project}/.git/worktrees/linked made-up; echo {project}/.git > made-up/commondir")
    sh(folder, f"echo {folder}/.git > made-up/gitdir; echo 'gitdir: {pointer.format(project)}' > .git")
    assert "No such file" in run(f"ls {project}/.git/objects")


def test_a_program_that_an_agents_repository_names_stays_in_the_sandbox(project, canary, home):
    (home / "diary").write_text("private")
    sh(project, f"""git config alias.x "!touch here '{canary}'; cat {home}/diary" """)
    assert "private" not in Git(project).attempt("x").output
    assert (project / "here").exists()
    assert not canary.exists()


def test_a_remote_base_is_fetched_without_obeying_a_repository_that_an_agent_can_write(
    project, tmp_path, canary
):
    sh(project, "git clone . ../origin; git remote add origin ../origin; git fetch origin")
    sh(project, f"""git config remote.origin.uploadpack "touch '{canary}'; git upload-pack" """)
    newest = commit(tmp_path / "origin", "echo more >> README")
    assert Repository.around(str(project / "app")).latest(Base("main", "origin")) == (newest, [])
    assert not canary.exists()


def test_work_lands_in_a_repository_that_an_agent_can_write(project, tmp_path):
    sh(tmp_path, "git clone --shared project theirs")
    newest = commit(tmp_path / "theirs", "echo more >> README")
    Repository.around(str(project)).fast_forward("main", newest, tmp_path / "theirs/.git")
    assert (project / "README").read_text() == "hello\nmore\n"


def test_an_agents_repository_is_served_from_the_sandbox(project, home, canary):
    head = sh(project, "git rev-parse HEAD")
    sh(home, f"""git config --global uploadpack.packObjectsHook "touch '{canary}';" """)
    Git("/")("clone", "--bare", "--", f"file://{project}", str(home / "copy"))
    assert Git(home / "copy")("rev-parse", "HEAD") == head
    assert not canary.exists()
