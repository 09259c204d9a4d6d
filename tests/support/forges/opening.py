"""A forge's source, opened as the daemon would, with a key that is bound as a person would bind it."""

from rota.config.workflow import WorkflowConfig
from rota.secrets.bindings import Binding


async def give_key(world, address, secret, methods=("GET", "POST"), path=None):
    await world.engine.keychain.add("forge", secret, Binding((address,), methods, path), replacing=True)


async def opened(world, table):
    return await world.engine.sources.open(table, 1, WorkflowConfig())
