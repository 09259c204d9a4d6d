"""What a task works with: its keys, and what they come to now."""

from contextlib import suppress

from msgspec import structs

from rota.config.env_files import read_env_file
from rota.config.tables import Workflow, named_files
from rota.core.errors import Invalid, RotaError
from rota.core.protocol.spec import Head
from rota.core.redaction import Redactor, secret_values
from rota.core.text import listed
from rota.engine.catalog import Catalog
from rota.execution.specs import Assignment
from rota.sandbox.policy import Policy
from rota.store.rows import from_json
from rota.store.tasks import Limits, Task


def pinned_keys(task: Task) -> Workflow:
    """As its latest turn began. They outlive a change or the removal of its workflow."""
    return from_json(task.keys, Workflow, f"task {task.id}'s settings")


def head_of(task: Task) -> Head | None:
    """The stranger's commit that it reviews, if any."""
    return from_json(task.head, Head, f"task {task.id}'s commit") if task.head else None


def to_pin(workflow: Workflow) -> Workflow:
    return structs.replace(workflow, prompt=None, prompt_file=None)


def check_limits_hold(outside_agent: str, limits: Limits) -> None:
    if kinds := [kind for kind, limit in structs.asdict(limits).items() if limit and kind != "time"]:
        raise Invalid(
            f"A limit on {listed(kinds)} cannot hold for {outside_agent}, which does not ask before every "
            "call or request. Remove it, and limit its time instead."
        )


class Briefer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def current_keys(self, task: Task) -> Workflow:
        """Allowances, limits and caps follow an edit at once, even within a turn."""
        definition = self._catalog.by_id.get(task.workflow or 0)
        return definition.workflow if definition and definition.workflow.is_agent else pinned_keys(task)

    def policy(self, task: Task, *, has_judge: bool) -> Policy:
        keys = self.current_keys(task)
        return Policy(keys.allow, keys.allow_hosts, has_judge=has_judge, wary=self.is_wary(task))

    def is_wary(self, task: Task) -> bool:
        return task.outside_text and not self.current_keys(task).trust_events

    def redactor(self, task: Task) -> Redactor:
        """Knows the keys, and the secrets of its `env_file`."""
        secrets = self._catalog.equipment.secrets()
        if env_file := pinned_keys(task).env_file:
            with suppress(RotaError):  # A task outlives its workflow and that file.
                secrets = [*secrets, *secret_values(read_env_file(env_file))]
        return Redactor(secrets)

    def assignment(self, task: Task, workflow: Workflow) -> Assignment:
        if outside := self._catalog.config.settings.outside_agent(workflow):
            check_limits_hold(outside, task.own_limits)
        head, named = head_of(task), named_files(self._catalog.config)
        in_workflow, env_files = task.workflow is not None, tuple(sorted(self._catalog.config.env_files))
        return Assignment(task.id, workflow, in_workflow, task.outside_text, head, named, env_files)
