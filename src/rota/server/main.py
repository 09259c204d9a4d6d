"""The daemon, in the foreground."""

import asyncio
import gc
import logging
import os
import signal

from rota import __version__
from rota.core import threads
from rota.core.background import Background
from rota.core.clock import Clock
from rota.core.errors import RotaError
from rota.core.paths import Paths
from rota.core.text import count
from rota.engine.app import Engine
from rota.server.api.state import ServerState
from rota.server.listeners import listening
from rota.server.lock import holding
from rota.server.logbook import keep_a_log
from rota.server.serving import serving
from rota.system.process.spawning import raise_descriptor_limit

log = logging.getLogger(__name__)

LONGEST_GOODBYE = 30  # After this, the next daemon closes the records.


def main() -> int:
    gc.disable()  # Until it is up. Nearly all that a start makes is kept, so collecting would find little.
    paths = Paths.from_environment()
    keep_a_log(paths.daemon_log)
    try:
        paths.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        paths.state.chmod(0o700)
        with holding(paths.lock):
            raise_descriptor_limit()
            os.chdir("/")  # So that it keeps no disk from being unmounted.
            threads.run(_run(Engine(paths, Clock())))
    except (RotaError, OSError) as error:
        log.error("%s", error)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


async def _run(engine: Engine) -> None:
    loop, reloads = asyncio.get_running_loop(), Background()
    loop.add_signal_handler(signal.SIGTERM, engine.stop_asked.set)
    loop.add_signal_handler(signal.SIGINT, engine.stop_asked.set)
    loop.add_signal_handler(signal.SIGHUP, lambda: reloads.start(engine.reload()))
    with engine.store.minding_damage():
        await engine.start()
    state = ServerState(engine)
    gc.freeze()  # What is loaded by now stays, so no collection need pause a firing to look at it.
    gc.enable()
    async with listening(state), serving(state):
        log.info("Rota %s is up, with %s.", __version__, count(len(engine.catalog.by_name), "workflow"))
        await engine.stop_asked.wait()
        engine.store.stop_waiting()
        closing = asyncio.create_task(engine.close())
        engine.clock.call_later(LONGEST_GOODBYE, closing.cancel)
        await asyncio.wait([closing])
    engine.store.close()
    log.info("Stopped.")
