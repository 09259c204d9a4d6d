"""Reaching the server."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from rota.config.advice import NO_WORKERS_EXTRA
from rota.config.tables import TemporalTable
from rota.core.errors import Invalid, RotaError
from rota.execution.temporal.failures import explain
from rota.secrets.keychain import Keychain

if TYPE_CHECKING:
    from temporalio.client import Client


class Unreachable(RotaError):
    def __init__(self, table: TemporalTable, error: BaseException) -> None:
        super().__init__(f"Cannot use Temporal at {table.address}: {explain(table, error)}")


def api_key(table: TemporalTable, keychain: Keychain) -> str | None:
    return keychain.secret_for(table.key, table.url, "POST") if table.key else None


async def connect(table: TemporalTable, keychain: Keychain, identity: str) -> "Client":
    try:
        await asyncio.to_thread(import_module, "rota.execution.temporal.tickets")
    except ModuleNotFoundError:
        raise Invalid(NO_WORKERS_EXTRA) from None
    from temporalio.client import Client

    try:
        return await Client.connect(
            table.address,
            namespace=table.namespace,
            tls=table.url.startswith("https"),
            api_key=api_key(table, keychain),
            identity=identity,
        )
    except RuntimeError as error:
        raise Unreachable(table, error) from None
