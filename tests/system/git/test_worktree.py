import pytest

from rota.core.errors import Invalid, Refused
from rota.system.git import preparing
from tests.support.repository import commit, make_repository, sh


def test_an_agent_commits_in_a_clean_repository_of_its_own(task, repo, home):
    (home / ".gitconfig").unlink()
    assert task.does("git status --porcelain; git remote; find .git/objects -name '??'") == ""
    commit(task.checkout, "echo more >> README")
    assert task.does("git log --format=%an") == "Rota\nPerson"
    assert sh(repo, "git log --all --format=%s") == "First"


def test_the_repositorys_gc_leaves_what_a_worktree_borrows(task, repo):
    commit(task.checkout, "echo more >> README")
    sh(repo, "git checkout --orphan other; git rm -rf .; git commit --allow-empty -m Other")
    sh(repo, "git branch -D main; git reflog expire --expire=now --all; git gc --prune=now")
    task.does("git fsck --full")
    assert task.changed() == ["README"]
    task.worktree.remove()
    assert sh(repo, "git for-each-ref refs/rota") == ""


def test_a_worktree_with_only_ignored_files_follows_its_base_even_through_a_rewrite(task, repo):
    task.does("mkdir out; echo report > out/report")
    head = sh(repo, "git rm -q README; git commit -q --amend -m Again; git rev-parse HEAD")
    assert "Moved the worktree" in task.start()
    assert task.does("git rev-parse HEAD; git status --porcelain; cat out/report") == f"{head}\nreport"
    assert not (task.checkout / "README").exists()


def test_it_keeps_to_its_base_when_the_person_switches_branch(task, repo):
    commit(repo, "git switch -c idea; echo idea > idea")
    assert task.start() == ""
    assert "the head of idea" in task.start("idea")


@pytest.mark.parametrize(
    "work",
    [
        "echo more >> README",
        "echo new > new",
        "rm README",
        "chmod +x README",
        "git commit --allow-empty -m Nothing",
        "echo more >> README; git stash",
        "git switch -c side; git commit --allow-empty -m Side; git switch rota",
        "git commit --amend -m Reworded",
        "rm -rf .git",
    ],
)
def test_a_worktree_that_holds_work_stays_where_it_is(task, repo, work):
    task.does(work)
    commit(repo, "echo later > later")
    assert "holds unlanded work" in task.start()
    assert not (task.checkout / "later").exists()
    assert not task.worktree.holds_nothing(task.record.commit)


@pytest.mark.parametrize("leftover", ["mkdir out; echo x > out/x", "echo KEY=1 > .env", "git init inner"])
def test_what_is_not_work_would_still_be_lost(task, leftover):
    assert task.worktree.holds_nothing(task.record.commit)
    task.does(leftover)
    assert not task.work().exists
    assert not task.worktree.holds_nothing(task.record.commit)


def test_files_may_become_folders_and_folders_links(task):
    task.does("rm README; mkdir README; echo x > README/x; mv app lib; ln -s lib app")
    assert task.changed() == ["README", "README/x", "app", "app/greeting.py", "lib/greeting.py"]


def test_the_persons_own_ignore_rules_hold(task_in, repo, home):
    sh(repo, "echo '*.log' > ~/ignore; git config --global core.excludesFile '~/ignore'")
    sh(repo, "echo '*.tmp' >> .git/info/exclude")
    task = task_in(repo)
    task.start()
    task.does("touch a.log b.tmp c.txt")
    assert task.changed() == ["c.txt"]


def test_nothing_that_a_run_planted_is_run(task, repo, tmp_path):
    ran = tmp_path / "ran"
    plant = f"""
        printf '#!/bin/sh\\necho $0 $* >> {ran}\\n' > program; chmod +x program
        echo '* diff=x merge=x' > .gitattributes; echo 'unused filter=x' >> .gitattributes
        cp program post-merge; git add program post-merge .gitattributes; git commit -m Plant
        echo '# more' >> program
        mkdir -p .git/hooks
        for hook in post-checkout post-merge post-index-change reference-transaction; do
            cp program .git/hooks/$hook
        done
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external \\
            merge.x.driver uploadpack.packObjectsHook core.alternateRefsCommand; do
            git config $key "'$PWD/program'"
        done
    """
    task.does("git init inner; cd inner; git commit --allow-empty -m Inner")
    task.does("git add inner; git commit -m Nest")
    sh(task.checkout / "inner", plant)
    task.does(plant)
    ran.unlink(missing_ok=True)
    commit(repo, "echo later > later")
    sh(repo, "git config core.hooksPath .; git config filter.x.smudge ./program")
    assert "program" in task.changed()
    task.worktree.move(task.land())
    assert (repo / "program").exists()
    assert not ran.exists()


def test_a_git_directory_replaced_by_a_link_leads_nowhere(task, repo):
    commit(repo, "git switch -c private; echo private > private")
    task.does(f"rm -rf .git; ln -s '{repo}/.git' .git")
    assert task.changed() == []
    task.worktree.remove()
    assert sh(repo, "git log -1 --format=%s") == "Change"


def test_a_workdir_replaced_by_a_link_is_refused(task, repo, home):
    assert preparing.workdir_in_worktree(task.worktree, str(repo / "app")) == str(task.checkout / "app")
    task.does(f"rm -r app; ln -s {home} app")
    with pytest.raises(Invalid, match="no folder app"):
        preparing.workdir_in_worktree(task.worktree, str(repo / "app"))


def test_a_remote_base_is_fetched_and_offline_the_last_fetch_serves(task_in, repo, tmp_path):
    sh(tmp_path, f"git clone '{repo}' clone")
    head = commit(repo, "echo later > later")
    task = task_in(tmp_path / "clone")
    assert task.start("origin/HEAD") == f"Made a worktree from origin/main at {head[:7]}."
    repo.rename(tmp_path / "away")
    assert "Could not fetch origin/main" in task.start("origin/HEAD")
    assert task.record.commit == head


@pytest.mark.parametrize(
    "making",
    [
        "git clone --depth 1 file://$PWD/origin other",
        "git clone --shared origin other",
        "git -C origin worktree add ../other",
        "mv sha256 other",
    ],
)
def test_other_kinds_of_repository_serve(task_in, tmp_path, making):
    commit(make_repository(tmp_path / "origin"), "echo second > second")
    make_repository(tmp_path / "sha256", "--object-format=sha256")
    sh(tmp_path, making)
    task = task_in(tmp_path / "other")
    task.start()
    commit(task.checkout, "git log >/dev/null; echo work > work")
    commit(tmp_path / "other", "echo later > later")
    task.land()
    assert sh(tmp_path / "other", "git status --porcelain; cat work later") == "work\nlater"


@pytest.mark.parametrize(
    ("state", "base", "words"),
    [
        ("rm -rf .git", None, "needs a git repository"),
        ("git switch --detach", None, "is on no branch"),
        ("git switch --orphan empty", None, "no commit on empty"),
        (":", "mian", "Did you mean 'main'"),
        (":", "--help", "no branch '--help'"),
        ("git remote add origin ../nowhere", "origin/main", "Could not fetch origin/main"),
    ],
)
def test_a_base_that_cannot_be_had_is_explained(task_in, repo, state, base, words):
    sh(repo, state)
    with pytest.raises(Invalid, match=words):
        task_in(repo).start(base)


def test_pointing_workdir_at_another_repository_loses_nothing(task, tmp_path):
    task.does("echo work > work")
    task.workdir = make_repository(tmp_path / "other")
    with pytest.raises(Refused, match="rota discard 1"):
        task.start()
    assert task.changed() == ["work"]


def test_commits_that_the_person_merged_by_hand_no_longer_hold_it_back(task, repo):
    commit(task.checkout, "echo work > work")
    commit(repo, f"git pull -q {task.checkout}; echo later > later")
    assert "Moved the worktree" in task.start()
    assert not task.work().exists


def test_a_worktree_that_a_restored_database_does_not_know_is_not_overwritten(task):
    task.does("echo work > work")
    task.record = None
    assert "earlier worktree" in task.start()
    assert [file.read_text() for file in task.folder.glob("stray-*/work")] == ["work\n"]


def test_a_file_left_in_a_submodules_folder_keeps_the_worktree(task, repo):
    commit(repo, "git clone -q . vendor")
    task.start()
    assert task.worktree.holds_nothing(task.record.commit)
    task.does("echo notes > vendor/.notes")
    assert not task.worktree.holds_nothing(task.record.commit)


def test_a_change_made_straight_after_a_move_is_seen_by_the_agent_and_by_rota(task):
    task.does("echo jello > README")
    assert task.does("git status --porcelain") == "M README"
    assert task.changed() == ["README"]
