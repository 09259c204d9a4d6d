"""The built-in agent, with its model and its tools."""

from collections.abc import Coroutine
from typing import Any

from rota.agent.builtin.loop import converse
from rota.agent.builtin.standing import standing_instructions
from rota.agent.daemon_client import Link
from rota.agent.models.conversation import Turn
from rota.agent.models.model import Model
from rota.agent.prompts import system_text
from rota.agent.tools import delegating, fetching, shell, tell_person, writing
from rota.agent.tools.paths import Reach
from rota.agent.tools.servers import Servers
from rota.agent.tools.tool import Bench
from rota.agent.tools.toolbox import Toolbox, offer, room_for
from rota.core.clock import Clock
from rota.core.outcomes import Outcome
from rota.core.protocol.channel import Channel
from rota.core.protocol.messages import Begin, Ended, ToDaemon, ToRunner


class BuiltIn:
    def __init__(self, channel: Channel[ToRunner, ToDaemon], clock: Clock) -> None:
        self._channel, self._clock, self._servers = channel, clock, Servers()

    def begin(self, begin: Begin) -> tuple[Link, Coroutine[Any, Any, Ended]]:
        turn = Turn(self._channel, begin)
        return turn, self._take(turn)

    async def close(self) -> None:
        await self._servers.close()

    async def _take(self, turn: Turn) -> Ended:
        if turn.window.answered:
            return Ended(Outcome.SUCCESS)
        spec, clock = turn.spec, self._clock
        assert spec.model
        bench = Bench(turn, Reach(spec), turn.secrets, clock, room_for(spec.model))
        kinds = writing, shell, fetching, delegating, tell_person
        own = [*delegating.READING, *(tool for kind in kinds for tool in kind.offered(spec))]
        tools = Toolbox(bench, [*map(offer, own), *await self._servers.offers(bench)])
        async with Model(
            spec.model, clock, system_text(standing_instructions(bench)), tools.offered
        ) as model:
            return await converse(model, tools, turn)
