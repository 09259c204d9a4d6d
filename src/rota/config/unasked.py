"""What may not stand beside `without_asking`, since it could put private text in an unread post."""

from ipaddress import ip_address

from rota.config.tables import Settings, Workflow
from rota.core.hosts import split_host
from rota.sandbox.allowances import reaches_outside


def private_text(workflow: Workflow, settings: Settings) -> str | None:
    """What could go out, as the subject of a sentence."""
    if workflow.read_paths:
        return "What is in read_paths"
    if workflow.command:  # The person's own program decides what it prints.
        return None
    if workflow.env_file:
        return "A value in env_file, which redaction misses once it is encoded,"
    if workflow.action and workflow.action.is_private:
        return None
    if workflow.workdir and not workflow.worktree:
        return "Without worktree = true, any file in workdir"
    if workflow.gather:
        return "What gather reads"
    if workflow.mcp:
        return "What a server in mcp returns"
    if workflow.watch and not workflow.trust_events:  # Then the person is asked about each of the rest.
        return None
    if any(map(reaches_outside, workflow.allow)):
        return "What a command in allow prints, outside the sandbox,"
    if any(map(_is_private, workflow.allow_hosts)):
        return "A page from a private address in allow_hosts"
    if workflow.trust_events and settings.judge_of(workflow):
        return "With trust_events, what a command prints that the judge lets out of the sandbox"
    return None


def _is_private(entry: str) -> bool:
    host, _ = split_host(entry) or ("", None)
    try:
        return not ip_address(host).is_global
    except ValueError:
        return host == "localhost"
