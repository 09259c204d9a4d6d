"""The agent's loop. Starting a turn and resuming one are the same thing."""

from rota.agent.builtin.memory import compact, hand_over
from rota.agent.models.conversation import Turn
from rota.agent.models.model import Model
from rota.agent.models.requests import NoAnswer, consult
from rota.agent.tools.toolbox import Toolbox
from rota.core.outcomes import Outcome
from rota.core.protocol.messages import Ended


async def converse(model: Model, tools: Toolbox, turn: Turn) -> Ended:
    while not turn.window.answered:
        for call in turn.window.open_calls:
            await turn.record(await tools.run(call))
        # Compacting after every reply would leave no room for work.
        if turn.window.replies > 1 and model.is_crowded(turn.window):
            await compact(model, turn)
        answer = await consult(model, turn, turn.window, "work")
        if isinstance(answer, NoAnswer):
            if not (answer.too_long and turn.window.replies):
                return answer.ended
            await compact(model, turn, overflowed=True)
            continue
        await turn.record(answer.reply)  # Stored before its tools run, so a crash shows what was tried.
        if answer.cut_short:
            return answer.cut_short
    await hand_over(model, turn)
    return Ended(Outcome.SUCCESS)
