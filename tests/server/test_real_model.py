"""Start `tests/support/local_model/serve.sh 8080`, then set ROTA_TEST_MODEL_URL=http://127.0.0.1:8080/v1."""

import os

import pytest

from rota.client.api import Client
from tests.support.daemon import Rota, until

URL = os.environ.get("ROTA_TEST_MODEL_URL")


@pytest.mark.skipif(not URL, reason=__doc__)
@pytest.mark.timeout(900)
def test_a_timetable_fires_a_real_model_which_reads_a_file_and_says_what_is_in_it(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/notes.txt").write_text("Buy oat milk.\n")
    # Given the bare name, a model this small makes up a home folder for it.
    prompt = "Read the file ./notes.txt and tell me what it says."
    with Rota(tmp_path / "rota") as rota:
        rota.start()
        work = ("--prompt", prompt, "--model", URL, "--workdir", tmp_path / "notes")
        rota("add", "brief", "--schedule", "@every 5s", *work)
        until(lambda: rota.client.get("runs"))
        rota("pause", "brief")
        run = Client(str(rota.paths.socket), timeout=None).get("runs", "1", wait=1)
        print(rota("runs").stdout, rota("show", "brief").stdout, sep="\n")
        lines = rota.json("show", "brief")["chapters"][0]["lines"]
    assert run["outcome"] == "success"
    assert lines[1]["call"]["result"] == "Buy oat milk.\n"
    assert "oat milk" in lines[-1]["text"].lower()
