"""An outside agent's turn. Its process lasts for that turn, and its session remembers for the next."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from acp.exceptions import RequestError
from msgspec import structs

from rota.agent import prompts
from rota.agent.acp import endings
from rota.agent.acp.events import Json
from rota.agent.acp.openings import Past, after_refusals, opening
from rota.agent.acp.process import AgentProcess
from rota.agent.acp.tell_person import Teller
from rota.agent.acp.updates import Follower
from rota.agent.daemon_client import Link, TurnOver
from rota.core.clock import Clock
from rota.core.errors import Refused
from rota.core.outcomes import Outcome
from rota.core.protocol.channel import Channel
from rota.core.protocol.entries import Note, Reply, Result, Session, Summary
from rota.core.protocol.messages import PLAIN_NO, Ack, Begin, Ended, Spent, ToDaemon, ToRunner, Usage
from rota.core.protocol.spec import AgentSpec

_MOST_CARRIED = 80_000  # Tokens that a run may leave for the next to read again, its system prompt included.
_MOST_NUDGES = 8


class Host:
    def __init__(self, channel: Channel[ToRunner, ToDaemon], clock: Clock) -> None:
        self._channel, self._clock = channel, clock
        self._guest: _Guest | None = None

    def begin(self, begin: Begin) -> tuple[Link, Coroutine[Any, Any, Ended]]:
        link = Link(self._channel, begin)
        return link, self._take(link, Past.of([*map(link.secrets.for_model, begin.window)]))

    async def close(self) -> None:
        if guest := self._guest:
            await guest.close()
            self._guest = None

    async def _take(self, link: Link, past: Past) -> Ended:
        agent, waits = link.spec.agent, False
        assert agent
        if not link.spec.trusted_folder:
            raise Refused(
                f"{agent.name} may not work in a stranger's checkout, whose settings could run code."
            )
        if self._guest and (self._guest.process.has_gone or not past.resumes):
            await self.close()
        is_new = self._guest is None
        guest = self._guest = self._guest or _Guest(
            agent, await AgentProcess.start(agent, link.spec.folder, self._clock), link
        )
        try:
            if is_new:
                await guest.open(past)
            return await guest.lead(link)
        except TurnOver as over:
            waits = over.ended.outcome is Outcome.WAITING
            raise
        except RequestError as error:
            return endings.from_error(agent, error)
        except ConnectionError:
            said = link.secrets.hide(await guest.process.last_words())[-500:]
            return Ended(Outcome.FAILED, f"{agent.name} ended before it had finished. {said}".strip())
        finally:
            if not waits:
                await self.close()


class _Guest:
    """One process's share of a turn."""

    def __init__(self, agent: AgentSpec, process: AgentProcess, link: Link) -> None:
        self._agent, self.process, self._link = agent, process, link
        self._speaker = f"{agent.name}:{agent.model}" if agent.model else agent.name
        self._follower = Follower(process, link, self._speaker)
        self._teller = Teller(str(link.spec.keep), process.events)
        self._session = Session(agent.name, "")
        self._nudges = 0

    async def open(self, past: Past) -> None:
        link, spec, agent = self._link, self._link.spec, self._agent
        servers = [*spec.mcp, *([await self._teller.start()] if spec.in_workflow else [])]
        known = past.session_with(agent.name)
        mode = agent.strict_mode if spec.outside_text else agent.mode
        remembers = await self.process.open(spec.folder, servers, known.id if known else None, mode)
        for call in past.open_calls:
            await link.record(Result(call.id, call.tool, "The agent was restarted during this call.", True))
        if known and not remembers:
            await link.record(
                Note(f"{agent.name} could not load its session, so it is told the latest part.")
            )
        counted = known.cost if known and remembers else 0
        self._session = Session(agent.name, self.process.session, counted)
        await link.record(self._session)
        self.process.prompt(opening(past, remembers=remembers))

    async def lead(self, link: Link) -> Ended:
        follower = self._follower
        self._link = follower.link = link
        while True:
            answer = await self._until_finished()
            stop, text = answer.get("stopReason", "end_turn"), follower.take_text()
            refusals, follower.refusals = follower.refusals, []
            # A refusal cannot carry its reason, and some agents take one as the end of the turn.
            if not refusals or (stop == "end_turn" and text and set(refusals) == {PLAIN_NO}):
                break
            if self._nudges == _MOST_NUDGES:
                return Ended(Outcome.LIMITED, f"{self._agent.name} kept making calls that were refused.")
            self._nudges += 1
            if text:
                await link.record(Note(f"Before it heard why: {text}"))
            self.process.prompt(after_refusals(list(dict.fromkeys(refusals))))
        await link.record(Reply(text, self._speaker))
        if stop == "end_turn" and link.spec.in_workflow and follower.context > _MOST_CARRIED:
            with suppress(RequestError, ConnectionError):  # The work is done, with or without notes.
                await self._hand_over()
        return endings.from_stop(self._agent, stop)

    async def close(self) -> None:
        self._teller.close()
        await self.process.close()

    async def _hand_over(self) -> None:
        """The next run starts a new session from these notes, and so spares the person's plan."""
        self._follower.aside = True
        self._follower.take_text()
        self.process.prompt(prompts.HANDOVER)
        answer = await self._until_finished()
        if answer.get("stopReason") == "end_turn" and (notes := self._follower.take_text()):
            await self._link.record(Summary(notes, handover=True))

    async def _until_finished(self) -> Json:
        try:
            answer = await self._follower.until_finished()
        except (RequestError, ConnectionError):
            if text := self._follower.take_text():
                await self._link.record(Note(f"Its last words: {text}"))
            await self._account(Usage())
            raise
        await self._account(endings.usage_in(answer))
        return answer

    async def _account(self, usage: Usage) -> None:
        total, before, cost = self._follower.cost, self._session.cost, None
        if total is not None:
            cost = total - before if total >= before else total  # A total that fell was counted afresh.
        if cost or usage != Usage():
            await self._link.ask(Spent(self._speaker, usage, cost), Ack)
        if total is not None and total != before:
            self._session = structs.replace(self._session, cost=total)
            await self._link.record(self._session)
