"""The person's standing instructions: the AGENTS.md of the task's folder."""

import os

from rota.agent.tools.reading import ReadFile
from rota.agent.tools.tool import Bench
from rota.core.errors import RotaError
from rota.sandbox.quarantine import AsideStore
from rota.sandbox.sweeping import in_doubt

_FILE = "AGENTS.md"


def standing_instructions(bench: Bench) -> str:
    """A long file gives its beginning, and says how to read on."""
    spec = bench.turn.spec
    if not spec.trusted_folder:
        return ""
    reading = ReadFile(_FILE)
    try:
        facts = reading.facts(bench)
        if facts.place != "folder" or facts.credential or not os.path.getsize(facts.target):
            return ""
        if spec.aside and in_doubt(AsideStore(spec.aside), [os.path.join(spec.folder, _FILE)]):
            return ""
        return reading.run(bench._replace(room=bench.room // 2), facts).strip()
    except (RotaError, OSError):
        return ""
