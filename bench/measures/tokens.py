"""What the model is sent over 200 runs of one task, against sending it the whole conversation each time."""

from msgspec import Raw, Struct, json

from bench.agents import agent_at_work
from bench.measuring import Effort, Measure, Row, Samples
from rota.agent.prompts import HANDOVER
from tests.support.model_server import Request, Step, calls, says

RUNS, FILES_TO_A_RUN, FILE_BYTES = 200, 3, 6000
BYTES_TO_A_TOKEN = 4
SHARE = Row(f"Input tokens over {RUNS} runs, per cent of resending the conversation", goal=10)
BREAKS = Row("Requests between handovers that do not begin with the one before", goal=0)


class _Body(Struct):
    messages: list[Raw]
    tools: Raw


class Meter:
    """Plays the model, and keeps account of what it is sent."""

    def __init__(self) -> None:
        self.to_read: list[str] = []
        self.sent = self.resent = self.breaks = 0
        self._conversation = 0  # In bytes, with nothing ever left out.
        self._previous: list[bytes] = []
        self._handed_over = False

    def answer(self, request: Request) -> Step:
        body = json.decode(request.raw, type=_Body)
        parts = [bytes(part) for part in (body.tools, *body.messages)]
        size = sum(map(len, parts))
        self.sent += size
        self.breaks += not self._handed_over and parts[: len(self._previous)] != self._previous
        new = parts[-1:] if self._handed_over else parts[len(self._previous) :]
        self._previous, self._handed_over = parts, HANDOVER in json.decode(parts[-1])["content"]
        if self._handed_over:  # Resending needs no such request.
            step = says("The notes that were read are in order, and nothing is left over. " * 30)
        else:
            self._conversation += sum(map(len, new))
            self.resent += self._conversation
            step = calls("read_file", path=self.to_read.pop()) if self.to_read else says("All is in order.")
        return step.but(input_tokens=size // BYTES_TO_A_TOKEN)


def many_runs(effort: Effort) -> Samples:
    meter = Meter()
    with agent_at_work() as rota:
        rota.model.otherwise(meter.answer)
        for run in range(RUNS):
            meter.to_read = [rota.note(run * FILES_TO_A_RUN + n, FILE_BYTES) for n in range(FILES_TO_A_RUN)]
            rota.run_workflow()
            rota.model.requests.clear()
    return [(SHARE, 100 * meter.sent / meter.resent), (BREAKS, meter.breaks)]


TOKENS: Measure = {"Rota": many_runs}
