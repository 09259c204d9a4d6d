"""The one way for an agent to get the person's attention."""

from typing import Annotated

from msgspec import Meta

from rota.agent.prompts import MAX_MESSAGE_LENGTH, TELL_PERSON
from rota.agent.tools.tool import Invocation, Tool, ToolContext
from rota.core.errors import Invalid
from rota.core.protocol.entries import Told
from rota.core.protocol.messages import Facts
from rota.core.protocol.spec import Spec


class TellPerson(Tool, frozen=True):
    __doc__ = TELL_PERSON
    name = "tell_person"
    message: Annotated[str, Meta(max_length=MAX_MESSAGE_LENGTH)]

    def facts(self, context: ToolContext) -> Facts:
        if not self.message.strip():
            raise Invalid("The message is empty. With nothing to report, just end your turn.")
        return Facts("own", self.name)

    async def perform(self, invocation: Invocation, facts: Facts) -> str:
        await invocation.context.turn.record(Told(self.message.strip()))
        return "Recorded for the person."


def offered(spec: Spec) -> list[type[Tool]]:
    return [TellPerson] if spec.in_workflow else []
