"""Whether a workflow's agent could start work now."""

import os
from sqlite3 import Connection

from rota.config.agents import check_installed, own_variables, resolve_agent
from rota.config.env_files import read_env_file
from rota.core.errors import RotaError
from rota.engine.catalog import Catalog, Definition
from rota.store import tasks, turns


def agent_trouble(db: Connection, catalog: Catalog, definition: Definition) -> str | None:
    """A missing model, key, program or login, with the way out. A login is known only by its last turn."""
    workflow, config = definition.workflow, catalog.config
    if not workflow.is_agent or workflow.run_on:
        return None
    try:
        if (name := config.settings.outside_agent(workflow)) is None:
            catalog.equipment.model(workflow.model)
            return None
        agent = resolve_agent(name, config.agents)
        from_file = read_env_file(workflow.env_file) if workflow.env_file else {}
        check_installed(agent, os.environ | own_variables(name, config.agents) | from_file | workflow.env)
    except RotaError as error:
        return str(error)
    task = tasks.of_lane(db, definition.id, "")
    last = turns.latest_in(db, task.id) if task else None
    return agent.logged_out if last and last.ending.detail.startswith(agent.logged_out) else None
