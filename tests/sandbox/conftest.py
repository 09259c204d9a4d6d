import subprocess

import pytest
from msgspec.structs import replace

from rota.core.protocol.spec import ModelSpec, Spec
from rota.sandbox.wrapping import wrap
from tests.sandbox.trials import require_sandbox, write


@pytest.fixture
def folder(home):
    return write(home.resolve() / "project/notes.txt", "milk\n").parent


@pytest.fixture
def spec(folder, tmp_path):
    model = ModelSpec("local", "openai-chat", "scripted", "http://127.0.0.1:1", key="the-models-own-key")
    return Spec(model, str(folder), scratch=str(tmp_path / "scratch"), keep=str(tmp_path / "keep"))


@pytest.fixture
def run(spec):
    """Give back all that a line printed in the sandbox."""
    require_sandbox()

    def run(line, **changes):
        changed = replace(spec, **changes)
        argv, variables = wrap(["/bin/sh", "-c", f"exec 2>&1; {line}"], changed)
        done = subprocess.run(argv, env=variables, cwd=changed.folder, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout

    return run
