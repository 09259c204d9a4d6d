"""The built-in agent's client for the daemon, which keeps the conversation in step with what it records."""

from typing import Any

from rota.agent.daemon_client import DaemonClient
from rota.agent.models.prices import Bill
from rota.agent.models.window import Window
from rota.core.protocol.channel import Channel
from rota.core.protocol.entries import Entry, Progress, Reply, Result, Summary
from rota.core.protocol.messages import Ack, Begin, Grant, Reserve, Settle, ToDaemon, ToRunner
from rota.core.redaction import REDACTED


class AgentTurn(DaemonClient):
    def __init__(self, channel: Channel[ToRunner, ToDaemon], begin: Begin) -> None:
        super().__init__(channel, begin)
        self.window = Window(map(self.secrets.for_model, begin.window))
        self.progress: dict[str, dict[str, Any]] = {}  # Of the latest reply's calls.
        self.has_read_redactions = False
        for entry in begin.window:
            self._track(entry)

    async def record(self, entry: Entry) -> Entry:
        """The window takes exactly what was stored, so that another runner would send the same bytes."""
        entry = await super().record(entry)
        self.window.add(self.secrets.for_model(entry))
        self._track(entry)
        return entry

    async def reserve(self, worst_case: Reserve) -> Grant:
        return await self.ask(worst_case, Grant)

    async def settle(self, grant: Grant, bill: Bill) -> None:
        await self.ask(Settle(grant.reservation, bill.usage, bill.cost), Ack)

    def _track(self, entry: Entry) -> None:
        if isinstance(entry, Reply):
            self.progress.clear()
        elif isinstance(entry, Progress):
            self.progress[entry.call] = entry.state
        elif isinstance(entry, Result | Summary):
            self.has_read_redactions |= REDACTED in entry.text
