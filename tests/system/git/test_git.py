import pytest

from rota.system.git.commands import Git, GitError
from tests.support.repository import sh


def test_an_option_that_git_does_not_know_asks_for_a_newer_one(tmp_path):
    sh(tmp_path, "git init")
    with pytest.raises(GitError, match=r"git worktree failed: .*Install git 2\.38 or later\.$"):
        Git(tmp_path)("worktree", "list", "--from-the-future")
