"""Which of the person's commands would run what an agent can write."""

import os

from rota.config.scripts import scripts_of
from rota.config.tables import Command, Config, Workflow
from rota.core.agent_folders import AgentFolders
from rota.core.errors import Invalid


def writes_workdir(workflow: Workflow) -> bool:
    return bool(workflow.workdir) and workflow.command is None and not workflow.worktree


def agents_workdirs(config: Config) -> set[str]:
    """Those on this computer."""
    workflows = (defined.workflow for defined in config.workflows.values())
    return {str(each.workdir) for each in workflows if writes_workdir(each) and not each.run_on}


def check_not_agents(what: str, command: Command, folders: AgentFolders) -> None:
    """For a program that starts outside the sandbox whenever an agent works.

    Protecting its script would not do, because a script loads what lies beside it.
    """
    for script in sorted(scripts_of([(command, os.path.expanduser("~"))])):
        if folder := folders.around(script):
            raise Invalid(
                f"{what} would run {script} outside the sandbox, and an agent can write in {folder}. "
                "Install it in another folder."
            )
