"""Real outside agents against the scripted model. ROTA_TEST_ALL_AGENTS=1 tries all four, in every way."""

import os

import pytest

from rota.config.known_agents import ACP_AGENTS, KNOWN_AGENTS
from tests.support.outside_agents import pointing
from tests.support.outside_agents.isolation import pass_in_isolation

EVERYTHING = bool(os.environ.get("ROTA_TEST_ALL_AGENTS"))
FOLDER = os.path.dirname(pointing.__file__)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("agent", ACP_AGENTS if EVERYTHING else ["claude-code", "codex"])
def test_a_real_agent_is_allowed_denied_restarted_and_cancelled(agent, tmp_path):
    trials = f"{FOLDER}/trials.py" + ("" if EVERYTHING else "::test_allow_deny_restart_and_cancel")
    pass_in_isolation(trials, agent, KNOWN_AGENTS[agent].acp.command[0], tmp_path)
