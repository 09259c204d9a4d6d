"""Whether a call may go ahead. The reason is read by the model and by the person."""

from typing import Literal, NamedTuple

from msgspec import structs

from rota.core.protocol.messages import Facts, Opinion
from rota.sandbox.allowances import covers


class Policy(NamedTuple):
    allow: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    has_judge: bool = False
    wary: bool = False  # The task has read a stranger's words, and the person has not said to trust them.


class Ruling(NamedTuple):
    action: Literal["allow", "refuse", "judge", "wait"]
    why: str
    decider: str = "guard"


_RISKS = {
    "command": "It would run outside the sandbox, with your own powers.",
    "edit": "It would change your files, and Rota cannot undo an outside agent's edit.",
    "fetch": "It would reach the web.",
    "mcp": "It would use a tool of an MCP server.",
}


def decide(facts: Facts, policy: Policy, opinion: Opinion | None = None) -> Ruling:
    if facts.effect in ("read", "write"):
        return _about_a_file(facts)
    if facts.effect == "own":
        return Ruling("allow", "It touches nothing outside the task.")
    if facts.effect == "edit":
        return _about_an_edit(facts, policy)
    if facts.effect == "other":
        return Ruling("wait", "The agent asks, and Rota cannot tell what the call would do.")
    if facts.sandboxed:
        return Ruling("allow", "It runs in the sandbox.")
    return _about_reaching_out(facts, policy, opinion)


def _about_a_file(facts: Facts) -> Ruling:
    if facts.place == "hidden":
        return Ruling(
            "refuse", f"{facts.target} is part of Rota's own config or state, which no agent may touch."
        )
    if facts.effect == "write" and facts.place != "folder":
        return Ruling("refuse", f"{facts.target} is outside the task's folder, the only place it may write.")
    if facts.place == "outside":
        return Ruling(
            "refuse",
            f"{facts.target} is outside the task's folder. Give a path relative to the folder. "
            "Only the workflow's read_paths can open another.",
        )
    if facts.credential:
        return Ruling("refuse", f"{facts.target} looks as if it holds keys, and git does not track it.")
    if facts.effect == "write" and facts.protected:
        return Ruling("wait", "The path is protected, because other programs run or obey what is in it.")
    return Ruling(
        "allow", "It is in the task's folder." if facts.place == "folder" else "It is in read_paths."
    )


def _about_an_edit(facts: Facts, policy: Policy) -> Ruling:
    """An outside agent writes the file itself, so Rota keeps nothing to undo it with."""
    if facts.place == "hidden" or facts.credential or facts.protected:
        return _about_a_file(structs.replace(facts, effect="write"))
    if facts.place != "folder":
        return Ruling("wait", "It would write outside the task's folder.")
    if facts.sandboxed and not policy.wary:
        return Ruling("allow", "It is in the task's worktree.")
    return _about_reaching_out(facts, policy, None)


def _about_reaching_out(facts: Facts, policy: Policy, opinion: Opinion | None) -> Ruling:
    if not policy.wary and (entry := covers(facts, policy.allow, policy.allow_hosts)):
        return Ruling("allow", f"The workflow allows {entry!r}.", "allow")
    if facts.private:
        return Ruling(
            "wait", "It would reach a private or loopback address, on your own computer or network."
        )
    if policy.has_judge and opinion is None:
        return Ruling("judge", "")
    if opinion and opinion.allows and not policy.wary:
        return Ruling("allow", opinion.why, "judge")
    why = _RISKS[facts.effect]
    if policy.wary:
        why += " This task has read a stranger's words, so only you can allow it."
    if opinion:
        why += f" The judge {'sees no harm' if opinion.allows else 'did not allow it'}: {opinion.why}"
    return Ruling("wait", why)
