"""What tests of the sandbox have in common."""

import os
import subprocess

import pytest

from rota.sandbox.isolation import why_unavailable


def require_sandbox():
    if problem := why_unavailable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


def write(path, text="private", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(folder):
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Begin"]):
        git(folder, *arguments)
