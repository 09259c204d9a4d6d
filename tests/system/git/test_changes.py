import re

import pytest

from rota.core.errors import Refused
from rota.core.redaction import Redactor
from rota.system.git import changes
from rota.system.git.preparing import base_of
from tests.support.repository import commit, sh


def state(repo):
    return sh(repo, "git rev-parse HEAD; git status; git diff; git diff --cached; cat README")


def test_a_diff_has_every_kind_of_work_but_no_untracked_secret_and_none_of_the_bases_changes(task, repo):
    commit(task.checkout, "echo committed >> README")
    task.does("sed -i.bak 1d numbers.txt; rm *.bak; echo new > 'né w'; printf '\\0' > image; echo A=b > .env")
    commit(repo, "echo later > later")
    before = task.does("git status --porcelain")
    work = task.work()
    assert changes.changed_files(task.worktree, work) == [
        ("README", 1, 0),
        ("image", None, None),
        ("numbers.txt", 0, 1),
        ("né w", 1, 0),
    ]
    assert work.left_out == [".env"]
    assert task.does("git status --porcelain") == before


def test_a_run_cannot_hide_a_change_by_calling_it_binary(task):
    task.does("echo '* binary' > .gitattributes; echo sly >> README")
    assert "+sly" in changes.patch(task.worktree, task.work(), Redactor())[0]


def test_a_long_patch_is_cut_and_shows_no_part_of_a_secret(task):
    secret = "correct-horse-battery-staple-" * 20
    (task.checkout / "long").write_text(secret * 3000)
    text, cut = changes.patch(task.worktree, task.work(), Redactor([secret]))
    assert cut
    assert "horse" not in text


def test_work_lands_on_a_base_that_moved_and_the_persons_edits_stay(task, repo):
    task.does("echo 21 >> numbers.txt; git commit -am 'Count on'; echo new > new")
    commit(repo, "(echo 0; seq 20) > numbers.txt")
    sh(repo, "echo mine >> README; echo staged > staged; git add staged")
    sh(repo, "git config branch.main.mergeOptions --squash")
    assert task.land() == sh(repo, "git rev-parse main")
    assert sh(repo, "cat numbers.txt new").split() == [*map(str, range(22)), "new"]
    assert sh(repo, "git status --porcelain") == "M README\nA  staged"
    assert "Count on" in sh(repo, "git log")


def test_landing_again_after_a_crash_adds_no_second_commit(task, repo):
    task.does("echo new > new")
    first = task.land()
    again = task.worktree.gather(task.record.commit, "The same work, committed later")
    assert changes.land(task.worktree, again, base_of(task.record), "Merge") == first
    assert sh(repo, "git rev-parse main") == first


def test_work_lands_on_a_base_that_is_not_checked_out(task, repo):
    task.does("echo new > new")
    sh(repo, "git switch -c idea")
    task.land()
    assert sh(repo, "git show main:new; git status --porcelain") == "new"
    assert not (repo / "new").exists()


def test_work_lands_on_a_base_that_is_checked_out_elsewhere(task, repo, tmp_path):
    task.does("echo new > new")
    sh(repo, "git switch -c idea; git worktree add ../elsewhere main")
    task.land()
    assert sh(tmp_path / "elsewhere", "cat new; git status --porcelain") == "new"


@pytest.mark.parametrize("before", [":", "git switch -c idea; git branch -D main"])
def test_work_on_a_remote_base_lands_on_its_local_branch_and_is_not_pushed(task_in, repo, tmp_path, before):
    sh(tmp_path, f"git clone '{repo}' clone; cd clone; {before}")
    head = commit(repo, "echo later > later")
    task = task_in(tmp_path / "clone")
    task.start("origin/main")
    task.does("echo new > new")
    task.land()
    assert sh(tmp_path / "clone", "git show main:later main:new") == "later\nnew"
    assert sh(repo, "git rev-parse main") == head


def test_a_conflict_is_named_touches_nothing_and_can_be_merged_by_hand(task, repo):
    task.does("echo theirs > README; echo new > new")
    commit(repo, "echo mine > README")
    before = state(repo)
    with pytest.raises(Refused, match=r"conflict with main in README\.") as refusal:
        task.land()
    assert state(repo) == before
    sh(repo, re.search("`(.*)`", str(refusal.value))[1] + " -X theirs")
    assert sh(repo, "cat README new") == "theirs\nnew"


@pytest.mark.parametrize(
    ("mine", "named"),
    [
        ("echo mine >> README; git config merge.autoStash true", "README"),
        ("echo mine > new", "new"),
        ("echo mine > new; echo new >> .git/info/exclude", "new"),
        ("GIT_SEQUENCE_EDITOR='echo break >>' git rebase -i --root", "refusing to fetch"),
    ],
)
def test_landing_never_overwrites_what_the_person_is_doing(task, repo, mine, named):
    task.does("echo theirs > README; echo new > new")
    sh(repo, mine)
    before = state(repo), sh(repo, "git rev-parse main; cat new || :")
    with pytest.raises(Refused, match=f"Nothing was landed.*{named}"):
        task.land()
    assert (state(repo), sh(repo, "git rev-parse main; cat new || :")) == before
    assert task.changed() == ["README", "new"]
