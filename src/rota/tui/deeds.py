"""What can be done to each thing, as values. The keys, the footer and the palette all read these."""

from dataclasses import dataclass, field
from typing import Any, Literal

_GOING = ("queued", "running", "waiting")
_KEPT = ("running", "restarting", "flapping")


@dataclass(frozen=True)
class Post:
    route: tuple[str | int, ...]
    body: dict[str, object] = field(default_factory=dict)
    confirm: str = ""  # The question to ask first.
    asks_why: bool = False
    leaves_out: str = ""  # The unsent text, if there is any, that this would go without.
    approves: bool = False  # Whether it is a yes, for which the person should have read to the end.


@dataclass(frozen=True)
class OpenTask:
    task: int
    run: int | None = None


@dataclass(frozen=True)
class OpenLog:
    kind: Literal["runs", "services"]
    name: str | int


@dataclass(frozen=True)
class OpenLatest:
    workflow: str
    as_log: bool = False


@dataclass(frozen=True)
class OpenHistory:
    workflow: str


@dataclass(frozen=True)
class EditLetter:
    ref: str
    words: str
    body: str
    version: str


@dataclass(frozen=True)
class Hop:
    kind: Literal["workflow", "service"]
    name: str
    run: int | None = None


@dataclass(frozen=True)
class OnScreen:
    action: str


@dataclass(frozen=True)
class Deed:
    key: str
    label: str
    effect: Post | OpenTask | OpenLog | OpenLatest | OpenHistory | EditLetter | Hop | OnScreen


def edit_of(ref: str) -> str:
    return f"edit of {ref}"


def for_need(need: Any) -> list[Deed]:
    kind, reference, task = need["kind"], need["id"], need["task"]
    seen, deeds = {"version": need["version"]}, []
    if kind in ("question", "flood", "retry"):
        allow, deny = ("needs", reference, "allow"), ("needs", reference, "deny")
        deeds = [Deed("a", "allow", Post(allow, seen, approves=True)), Deed("d", "deny", Post(deny, seen))]
        if need["always"]:
            question = f"Allow {need['always']} from now on?"
            always = Post(allow, seen | {"always": True}, question, approves=True)
            deeds.append(Deed("A", "always", always))
        if kind == "question":
            deeds.append(Deed("w", "deny with why", Post(deny, seen, asks_why=True)))
    elif kind == "outbox":
        discard = Post(("outbox", reference, "discard"), seen, f"Discard {reference} without posting it?")
        post = Post(("outbox", reference, "post"), seen, approves=True, leaves_out=edit_of(reference))
        edit = EditLetter(reference, need["words"], need["detail"], need["version"])
        # A message that its channel will not take can only be discarded.
        deeds = [Deed("P", "post", post), Deed("e", "edit", edit)] if need["can_post"] else []
        deeds.append(Deed("D", "discard", discard))
    elif kind == "set_aside":
        keep, deny = Post(("needs", reference, "allow"), seen, approves=True), ("needs", reference, "deny")
        if need["moved"]:
            deeds = [
                Deed("a", "put back", keep),
                Deed("D", "delete", Post(deny, seen, "Delete it for good?")),
            ]
        else:
            deeds = [Deed("a", "keep", keep), Deed("d", "set aside", Post(deny, seen))]
    elif kind == "changes":
        land = Post(("tasks", task, "land"), seen, f"Land the changes of task {task}?", approves=True)
        discard = Post(("tasks", task, "discard"), seen, f"Throw away the changes of task {task}?")
        deeds = [Deed("L", "land", land), Deed("D", "discard", discard)]
    return [*deeds, Deed("enter", "task", OpenTask(task))] if task else deeds


def for_workflow(workflow: Any) -> list[Deed]:
    name, state = workflow["name"], workflow["state"]
    if state == "invalid" and not workflow["last"]:
        return []
    deeds = [Deed("enter", "open", OpenLatest(name))]
    if state != "invalid":
        deeds.append(Deed("r", "run now", Post(("workflows", name, "trigger"))))
        # One that was paused and then run by hand says only that it is running.
        if state != "paused":
            deeds.append(Deed("p", "pause", Post(("workflows", name, "pause"))))
        if state in ("paused", "running", "waiting"):
            deeds.append(Deed("u", "resume", Post(("workflows", name, "resume"))))
    if state in _GOING or state == "held":
        deeds.append(
            Deed("x", "stop", Post(("workflows", name, "stop"), confirm=f"Stop the runs of {name}?"))
        )
    if state == "running":
        deeds.append(Deed("t", "terminal", Hop("workflow", name)))
    return [*deeds, Deed("l", "log", OpenLatest(name, as_log=True)), Deed("h", "history", OpenHistory(name))]


def for_service(service: Any) -> list[Deed]:
    name, state = service["name"], service["state"]
    if state == "invalid":
        return []
    deeds = [Deed("enter", "log", OpenLog("services", name))]
    if service["pid"]:
        deeds.append(Deed("t", "terminal", Hop("service", name)))
    if state not in _KEPT:
        return [*deeds, Deed("s", "start", Post(("services", name, "start")))]
    return [
        *deeds,
        Deed("R", "restart", Post(("services", name, "restart"), confirm=f"Restart {name}?")),
        Deed("x", "stop", Post(("services", name, "stop"), confirm=f"Stop {name}?")),
    ]


def for_run(run: Any) -> list[Deed]:
    number, name, log = run["id"], run["workflow"], OpenLog("runs", run["id"])
    deeds = [Deed("enter", "log", log)]
    if run["task"]:
        deeds = [Deed("enter", "task", OpenTask(run["task"], number)), Deed("l", "log", log)]
    if run["outcome"] == "running":
        deeds.append(Deed("t", "terminal", Hop("workflow", name, number)))
    if run["outcome"] in _GOING:
        stop = Post(("runs", number, "stop"), confirm=f"Stop run {number} of {name}?")
        return [*deeds, Deed("x", "stop", stop)]
    return [*deeds, Deed("r", "run now", Post(("workflows", name, "trigger")))]


def for_task(task: Any) -> list[Deed]:
    number = task["id"]
    stop = Deed("x", "stop", Post(("tasks", number, "stop"), confirm=f"Stop task {number}?"))
    return [Deed("enter", "open", OpenTask(number)), *([] if task["state"] == "idle" else [stop])]
