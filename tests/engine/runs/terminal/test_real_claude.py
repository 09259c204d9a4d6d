from pathlib import Path

from tests.support.outside_agents.isolation import pass_in_isolation


def test_the_real_claude_runs_in_a_terminal(tmp_path):
    pass_in_isolation(Path(__file__).with_name("claude_trial.py"), "claude-code", "claude", tmp_path)
