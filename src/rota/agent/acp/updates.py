"""Follows one prompt: records what the agent says and does, and takes its requests to the daemon."""

from acp.exceptions import RequestError

from rota.agent.acp.calls import OutsideCall
from rota.agent.acp.events import Event, Json, Permission, PromptFinished, TellRequest, Update
from rota.agent.acp.process import AgentProcess
from rota.agent.daemon_client import DaemonClient, end_turn_if_told
from rota.core.errors import RotaError
from rota.core.protocol.entries import Reply, Told
from rota.core.protocol.messages import Verdict


class UpdateHandler:
    """Outlives a stint that ends with a question, and then goes on with a new `link`."""

    def __init__(self, process: AgentProcess, link: DaemonClient, speaker: str) -> None:
        self._process, self.link, self._speaker = process, link, speaker
        self._calls: dict[str, OutsideCall] = {}
        self._text, self._draft = "", link.draft(shown=True)
        self._in_hand: Event | None = None
        self._broke_down = False
        self.refusals: list[str] = []
        self.cost: float | None = None  # The session's running total.
        self.context = 0  # Tokens.
        self.aside = False  # What it says now is for Rota, not for the transcript.

    async def until_finished(self) -> Json:
        """Raises the prompt's error, or `TurnOver` with a request still in hand."""
        while not isinstance(event := self._in_hand or await self._process.events.get(), PromptFinished):
            self._in_hand = event
            match event:
                case Update():
                    await self._update(event.body)
                case Permission():
                    await self._permit(event)
                case TellRequest():
                    await self.link.record(Told(event.message))
                    if not event.recorded.done():
                        event.recorded.set_result(None)
            self._in_hand = None
        for call in self._calls.values():
            await self._answer(call)
        self._calls.clear()
        answer = event.prompt.result()
        if self._broke_down:
            raise RequestError(0, self._text.strip().rpartition("\n\n")[2])
        return answer

    def take_text(self) -> str:
        text, self._text = self._text, ""
        self._draft = self.link.draft(shown=not self.aside)
        return self.link.secrets.hide(text).strip()

    async def _update(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._text += (chunk := update["content"].get("text", ""))
                self._draft.write(chunk)
            case "tool_call" | "tool_call_update":
                call = self._call(update)
                if call.status in ("completed", "failed"):
                    await self._answer(call)
                # A call is announced before its arguments are written.
                elif call.status == "in_progress" or ("status" not in update and update.get("rawInput")):
                    await self._record(call)
            case "session_info_update":
                # Codex gives most errors as its last words, and ends the prompt as if all were well.
                if status := (update.get("_meta") or {}).get("codex", {}).get("threadStatus"):
                    self._broke_down = status.get("type") == "systemError"
            case "usage_update":
                self.context = update.get("used") or self.context
                if (cost := update.get("cost")) and cost.get("currency") == "USD":
                    self.cost = float(cost["amount"])

    async def _permit(self, request: Permission) -> None:
        call = self._call(request.call)
        await self._record(call)
        if request.chosen.done():  # The agent took it back, so no yes may be spent on it.
            return
        verdict = await self._verdict(call, request)
        end_turn_if_told(verdict)
        if verdict.action != "allow":
            call.refusal = verdict.why
            self.refusals.append(verdict.why)
        # Never an option for always, which the agent would keep where Rota cannot take it back.
        if not request.chosen.done():
            request.chosen.set_result(request.option("reject_once" if call.refusal else "allow_once"))

    async def _verdict(self, call: OutsideCall, request: Permission) -> Verdict:
        link = self.link
        if self.aside:
            return Verdict("refuse", "The run is over.")
        if request.option("allow_once") is None:
            return Verdict("refuse", "The agent offers no way to allow this only once.")
        if call.kind == "switch_mode" and link.spec.outside_text:
            return Verdict("refuse", "This task has read a stranger's words, so it stays in this mode.")
        try:
            facts = call.facts(link.spec, link.secrets)
        except RotaError as error:
            return Verdict("refuse", str(error))
        return await link.may_call(call.entry(link.secrets), facts)

    def _call(self, update: Json) -> OutsideCall:
        id = update["toolCallId"]
        if id not in self._calls or (
            self._calls[id].answered and update.get("sessionUpdate") != "tool_call_update"
        ):
            self._calls[id] = OutsideCall(id)
        self._calls[id].take(update)
        return self._calls[id]

    async def _record(self, call: OutsideCall) -> None:
        if not call.recorded:
            call.recorded = True
            await self.link.record(Reply(self.take_text(), self._speaker, (call.entry(self.link.secrets),)))

    async def _answer(self, call: OutsideCall) -> None:
        await self._record(call)
        if not call.answered:
            call.answered = True
            await self.link.record(call.result(self.link.secrets, self.link.spec.folder))
