"""An agent that may write and run commands, with its scratch and keep inside Rota's state."""

from msgspec.structs import replace

from rota.core.protocol.entries import Result
from rota.core.protocol.messages import MayCall, Verdict
from tests.agent.daemon_side import spec_for
from tests.support.model_server import calls, says


class Agent:
    def __init__(self, runner, model, folder):
        self.runner, self.model, self.state = runner, model, folder.parent / "state"
        spec = spec_for(model, folder, hidden_paths=[self.state], secrets=("correct-horse",))
        self.spec = replace(
            spec,
            scratch=str(self.state / "scratch"),
            keep=str(self.state / "keep"),
            aside=str(self.state / "aside"),
        )
        model.otherwise(says("Done."))

    def turn(self, *steps, instead=lambda _: None, **changes):
        self.model.script(*steps)
        return self.runner.turn(replace(self.spec, **changes), instead=instead)

    def use(self, tool, **arguments):
        [result] = self.turn(calls(tool, **arguments)).all(Result)
        return result

    def resume(self, waiting, action):
        """The person answers the question that ended a turn, if it is asked again just as it was."""
        assert waiting.ended.outcome == "waiting"
        asked, answer = waiting.all(MayCall)[-1], Verdict(action, "The person said so.")
        return self.runner.turn(self.spec, waiting.window, lambda heard: answer if heard == asked else None)
