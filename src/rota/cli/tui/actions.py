"""The key, label and effect of each action that the daemon lists. The footer and the palette read these."""

from dataclasses import dataclass, field
from typing import Any, Literal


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
    reference, task, seen = need["id"], need["task"], {"version": need["version"]}
    allow, deny = ("needs", reference, "allow"), ("needs", reference, "deny")
    yes, no = Post(allow, seen, approves=True), Post(deny, seen)
    always = Post(allow, seen | {"always": True}, f"Allow {need['always']} from now on?", approves=True)
    post = Post(("outbox", reference, "post"), seen, approves=True, leaves_out=edit_of(reference))
    land = Post(("tasks", task, "land"), seen, f"Land the changes of task {task}?", approves=True)
    discard = Post(("outbox", reference, "discard"), seen, f"Discard {reference} without posting it?")
    if need["kind"] == "changes":
        discard = Post(("tasks", task, "discard"), seen, f"Throw away the changes of task {task}?")
    answers = Deed("a", "allow", yes), Deed("d", "deny", no)
    if need["moved"]:
        answers = Deed("a", "put back", yes), Deed("D", "delete", Post(deny, seen, "Delete it for good?"))
    elif need["kind"] == "set_aside":
        answers = Deed("a", "keep", yes), Deed("d", "set aside", no)
    deeds = _permitted(
        need,
        allow=answers[0],
        deny=answers[1],
        allow_always=Deed("A", "always", always),
        deny_with_comment=Deed("w", "deny with why", Post(deny, seen, asks_why=True)),
        post=Deed("P", "post", post),
        edit=Deed("e", "edit", EditLetter(reference, need["words"], need["detail"], need["version"])),
        land=Deed("L", "land", land),
        discard=Deed("D", "discard", discard),
    )
    return [*deeds, Deed("enter", "task", OpenTask(task))] if task else deeds


def for_workflow(workflow: Any) -> list[Deed]:
    name = workflow["name"]
    deeds = _permitted(
        workflow,
        trigger=Deed("r", "run now", Post(("workflows", name, "trigger"))),
        pause=Deed("p", "pause", Post(("workflows", name, "pause"))),
        resume=Deed("u", "resume", Post(("workflows", name, "resume"))),
        stop=Deed("x", "stop", Post(("workflows", name, "stop"), confirm=f"Stop the runs of {name}?")),
        attach=Deed("t", "terminal", Hop("workflow", name)),
    )
    if workflow["state"] == "invalid":
        return deeds
    log, history = Deed("l", "log", OpenLatest(name, as_log=True)), Deed("h", "history", OpenHistory(name))
    return [Deed("enter", "open", OpenLatest(name)), *deeds, log, history]


def for_service(service: Any) -> list[Deed]:
    name = service["name"]
    log = [] if service["state"] == "invalid" else [Deed("enter", "log", OpenLog("services", name))]
    return log + _permitted(
        service,
        attach=Deed("t", "terminal", Hop("service", name)),
        start=Deed("s", "start", Post(("services", name, "start"))),
        restart=Deed("R", "restart", Post(("services", name, "restart"), confirm=f"Restart {name}?")),
        stop=Deed("x", "stop", Post(("services", name, "stop"), confirm=f"Stop {name}?")),
    )


def for_run(run: Any) -> list[Deed]:
    number, name, log = run["id"], run["workflow"], OpenLog("runs", run["id"])
    deeds = [Deed("enter", "log", log)]
    if run["task"]:
        deeds = [Deed("enter", "task", OpenTask(run["task"], number)), Deed("l", "log", log)]
    return deeds + _permitted(
        run,
        attach=Deed("t", "terminal", Hop("workflow", name, number)),
        stop=Deed("x", "stop", Post(("runs", number, "stop"), confirm=f"Stop run {number} of {name}?")),
        trigger=Deed("r", "run now", Post(("workflows", name, "trigger"))),
    )


def for_task(task: Any) -> list[Deed]:
    number = task["id"]
    stop = Deed("x", "stop", Post(("tasks", number, "stop"), confirm=f"Stop task {number}?"))
    return [Deed("enter", "open", OpenTask(number)), *_permitted(task, stop=stop)]


def _permitted(item: Any, **by_action: Deed) -> list[Deed]:
    listed = item.get("actions", ())  # A daemon that was started before an upgrade lists none.
    return [deed for action, deed in by_action.items() if action in listed]
