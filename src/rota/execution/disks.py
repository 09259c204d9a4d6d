"""Finding out, off the loop, that a workflow's files can be reached. A dead mount would block the loop."""

import asyncio
from os.path import exists

from rota.config.tables import Workflow
from rota.core.clock import Clock
from rota.core.deadlines import within
from rota.core.errors import RotaError

PATIENCE = 60


async def wait_for_disks(workflow: Workflow) -> None:
    """A path that is missing passes, for its reader to name."""
    paths = (
        (workflow.prompt_file,)
        if workflow.run_on
        else (workflow.workdir, workflow.env_file, workflow.prompt_file)
    )
    for path in filter(None, paths):
        too_slow = RotaError(f"The disk of {path} gave no answer in {PATIENCE} seconds. Check its mount.")
        async with within(Clock(), PATIENCE, too_slow):
            await asyncio.to_thread(exists, path)
