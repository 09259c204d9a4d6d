"""The keys of a `[workflow.NAME]` table. To add a key, add a field."""

import math
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from rota.config import values
from rota.config.filters import parse_filters
from rota.config.sources import Forge, SourceTable
from rota.core.durations import parse_duration
from rota.core.fields import Field
from rota.guard.allowances import EDITS

Command: TypeAlias = str | tuple[str, ...]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=1_000_000_000)]

Dollars: TypeAlias = Annotated[float, Meta(gt=0, le=1_000_000_000)]

WORKERS_OWN = ("workdir", "read_paths", "env_file")
"""With run_on these paths stay as written, for the worker to find."""

_AGENT = "prompt or prompt_file"


def argv(command: Command) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)


class TurnLimits(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    tool_calls: Count | None = None
    tokens: Count | None = None
    actions: Count | None = None


def model_key(description: str, **details: Any) -> Meta:
    return Field(
        description, '"anthropic:claude-haiku-4-5"', check=values.check_model, refers_to="model", **details
    ).meta


class Workflow(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A command or a prompt, and when to run it."""

    description: Annotated[str, Field("What it is for.", '"Nightly backup"').meta] = ""
    schedule: Annotated[
        str | tuple[str, ...] | None,
        Field(
            "When it runs: cron, a descriptor such as @daily, @every 90s or @reboot, a rule in words, "
            "or a list of them. With no schedule or watch, it runs only by hand.",
            '"weekdays at 9am"',
        ).meta,
    ] = None
    timezone: Annotated[
        str | None,
        Field("The schedule's time zone. Unset, this computer's.", '"Europe/Lisbon"', needs="schedule").meta,
    ] = None
    starts: Annotated[
        str | None,
        Field("The first minute at which it can be due.", '"2030-03-01 09:00"', needs="schedule").meta,
    ] = None
    until: Annotated[
        str | None, Field("The last day on which it can be due.", '"2030-12-31"', needs="schedule").meta
    ] = None
    catch_up: Annotated[
        bool | str | None,
        Field(
            "Whether a missed time runs late: true, false, or the most lateness still worth running. "
            "Unset, a rule in words catches up and cron does not.",
            '"6h"',
            needs="schedule",
            forgive=values.bare_zero,
            check=values.check_catch_up,
        ).meta,
    ] = None
    watch: Annotated[
        tuple[SourceTable, ...],
        Field(
            "A source, or a list of them, whose new items start runs.",
            '{ source = "git", repo = "~/src/app" }',
            forgive=values.lone_table,
        ).meta,
    ] = ()
    gather: Annotated[
        tuple[SourceTable, ...],
        Field(
            "Sources whose items since the last success are attached to a run as data.",
            '{ source = "gmail", key = "mail" }',
            forgive=values.lone_table,
        ).meta,
    ] = ()
    only_if: Annotated[
        tuple[str, ...],
        Field(
            "Lines of FIELD OP VALUE, all of which an item must pass.",
            '["draft is false"]',
            needs="watch or gather",
            forgive=values.lone_item,
            check=parse_filters,
        ).meta,
    ] = ()
    precheck: Annotated[
        Command | None,
        Field(
            "A command run first, to decide whether the run goes on.",
            '"test -s inbox.txt"',
            check=values.check_command,
        ).meta,
    ] = None
    run_if: Annotated[
        Literal["succeeds", "fails", "changes"],
        Field(
            "The run goes on if the precheck succeeds, if it newly fails, or if its output changes.",
            '"changes"',
            needs="precheck",
        ).meta,
    ] = "succeeds"
    command: Annotated[
        Command | None,
        Field(
            "What to run: a string for sh -c, or a list of a program and its arguments.",
            '"restic backup ~/work"',
            check=values.check_command,
        ).meta,
    ] = None
    prompt: Annotated[
        str | None,
        Field("What to ask the agent.", '"Summarise notes.md."', check=values.check_not_blank).meta,
    ] = None
    prompt_file: Annotated[
        str | None, Field("A file that holds the prompt, read at each run.", '"review.md"', is_path=True).meta
    ] = None
    agent: Annotated[
        str | None,
        Field(
            "Who does the work: rota, claude-code, codex, gemini, opencode, crush, or an [agent.NAME] table. "
            "Unset, the one in [settings].",
            '"claude-code"',
            needs=_AGENT,
        ).meta,
    ] = None
    terminal: Annotated[
        bool,
        Field(
            "Whether an outside agent's own command runs the prompt, on a terminal.", "true", needs=_AGENT
        ).meta,
    ] = False
    auto_accept: Annotated[
        bool, Field("Whether that agent may do anything without asking.", "true", needs="terminal").meta
    ] = False
    max_turns: Annotated[
        Count | None, Field("The most turns that that agent may take.", "30", needs="terminal").meta
    ] = None
    model: Annotated[
        str | None,
        Field(
            "The agent's model: provider:name, or the name of a [model.NAME] table. "
            "Unset, the one in [settings]. For an outside agent it is that agent's own name for a model, "
            "and unset, that agent chooses.",
            '"anthropic:claude-sonnet-5-5"',
            needs=_AGENT,
            check=values.check_not_blank,
            refers_to="model",
        ).meta,
    ] = None
    judge: Annotated[
        str | None,
        model_key("A model that may allow a call in your place. Unset, the one in [settings].", needs=_AGENT),
    ] = None
    helper: Annotated[
        str | None, model_key("A model to which the agent may delegate reading.", needs=_AGENT)
    ] = None
    mcp: Annotated[
        tuple[str, ...],
        Field(
            "The [mcp.NAME] servers whose tools the agent gets.",
            '["tracker"]',
            needs=_AGENT,
            forgive=values.lone_item,
            refers_to="mcp",
        ).meta,
    ] = ()
    workdir: Annotated[
        str | None,
        Field(
            "The folder that it runs in. Unset, home for a command and a private folder for a prompt. "
            "An agent's may not hold your home or Rota's own folders.",
            '"~/src/app"',
            is_path=True,
        ).meta,
    ] = None
    read_paths: Annotated[
        tuple[str, ...],
        Field(
            "More folders that the agent may read.",
            '["~/notes"]',
            needs=_AGENT,
            forgive=values.lone_item,
            is_path=True,
        ).meta,
    ] = ()
    worktree: Annotated[
        bool,
        Field(
            "Whether the agent works in a private checkout of workdir's repository. It needs workdir.",
            "true",
            needs=_AGENT,
        ).meta,
    ] = False
    base: Annotated[
        str | None,
        Field(
            "The branch that the worktree starts from. Unset, the current one. "
            "A remote one is fetched first.",
            '"origin/main"',
            needs="worktree",
            check=values.check_not_blank,
        ).meta,
    ] = None
    setup: Annotated[
        Command | None,
        Field(
            "A command that prepares the worktree, in the sandbox and with the network.",
            '"uv sync"',
            needs="worktree",
            check=values.check_command,
        ).meta,
    ] = None
    network: Annotated[
        bool, Field("Whether sandboxed commands can reach the network.", "true", needs=_AGENT).meta
    ] = False
    allow: Annotated[
        tuple[str, ...],
        Field(
            "What goes ahead unasked: the first words of a command outside the sandbox, "
            "mcp:SERVER, mcp:SERVER.TOOL, or edit:folder for changes that cannot be undone: "
            "an outside agent's edits, and what commands write in workdir after a stranger's text. "
            "It also lets a precheck or command source out of the sandbox, "
            "as do unsandboxed:precheck and unsandboxed:sources.",
            '["gh pr list"]',
            check=values.check_allow,
            needs=f"{_AGENT} or precheck or watch or gather",
            forgive=values.lone_item,
        ).meta,
    ] = ()
    allow_hosts: Annotated[
        tuple[str, ...],
        Field(
            "Hosts that the agent may fetch from unasked: HOST, HOST:PORT or *.DOMAIN.",
            '["docs.python.org"]',
            check=values.check_allow_hosts,
            needs=_AGENT,
            forgive=values.lone_item,
        ).meta,
    ] = ()
    trust_events: Annotated[
        bool,
        Field(
            "Whether allow and the judge still decide after a stranger's words were read.",
            "true",
            needs="watch or gather",
        ).meta,
    ] = False
    answer_within: Annotated[
        str,
        Field(
            'How long a question waits for you. "0" is for ever.',
            '"2d"',
            needs=_AGENT,
            forgive=values.bare_zero,
            check=parse_duration,
        ).meta,
    ] = "20h"
    limits: Annotated[
        TurnLimits,
        Field(
            "The most tool_calls, tokens and actions (writes and commands) of one turn.",
            "{ tool_calls = 100 }",
            needs=_AGENT,
        ).meta,
    ] = TurnLimits()
    run_cost: Annotated[
        Dollars | None,
        Field(
            "The most USD that a run may cost, with your replies to it. "
            "A cap needs models with a known price.",
            "2.00",
            needs=_AGENT,
        ).meta,
    ] = None
    day_cost: Annotated[
        Dollars | None,
        Field("The most USD that it may cost in a day. Unset, 10 with watch.", "10.00", needs=_AGENT).meta,
    ] = None
    env: Annotated[
        dict[str, str],
        Meta(extra_json_schema={"additionalProperties": {"type": ["string", "number", "boolean"]}}),
        Field(
            "Environment variables. Secrets belong in env_file.",
            '{ LOG_LEVEL = "debug" }',
            forgive=values.bare_variables,
            check=values.check_variables,
        ).meta,
    ] = {}
    env_file: Annotated[
        str | None,
        Field(
            "A file of NAME=value lines, read at each run. Its values are kept out of every record.",
            '"~/.secrets/backup.env"',
            is_path=True,
        ).meta,
    ] = None
    tty: Annotated[bool, Field("Whether the command gets a terminal.", "true", needs="command").meta] = False
    timeout: Annotated[
        str,
        Field(
            'How long a run may take. "0" is no limit.',
            '"45m"',
            forgive=values.bare_zero,
            check=parse_duration,
        ).meta,
    ] = "1h"
    on_overlap: Annotated[
        Literal["skip", "queue", "replace"],
        Field("What a new run does while the last one is still going.", '"queue"').meta,
    ] = "skip"
    keep_runs: Annotated[
        Count | None,
        Field(
            "How many runs keep their logs and undo copies. Unset, 20 and the last 7 days.",
            "50",
        ).meta,
    ] = None
    retries: Annotated[
        int, Meta(ge=0, le=100), Field("How many times to try a failed run again, with backoff.", "2").meta
    ] = 0
    pause_after: Annotated[
        Count | None, Field("Pause after so many failures in a row. Unset, never.", "5").meta
    ] = None
    run_on: Annotated[
        str | None,
        Field(
            "The queue whose workers do its runs, in their own folders and with their own keys.",
            '"reviews"',
            check=values.check_name,
        ).meta,
    ] = None
    ping: Annotated[
        str | None,
        Field(
            "A dead-man URL, called at start, success, failure and a precheck skip.",
            '"https://example.com/ping/backup"',
            check=values.check_url,
        ).meta,
    ] = None
    runs_go_to: Annotated[
        Literal["subject", "task"],
        Field(
            "Whether each pull request, thread or item has a task of its own, or all share one.",
            '"task"',
            needs="watch",
        ).meta,
    ] = "subject"
    max_runs: Annotated[
        Count, Field("How many events run at once. More wait their turn.", "4", needs="watch").meta
    ] = 2
    max_events: Annotated[
        Count, Field("More events than this at one check are held for your yes.", "50", needs="watch").meta
    ] = 20
    then: Annotated[
        Literal["keep", "review", "draft", "pull_request"],
        Field("What becomes of the answer. All but keep go through the outbox.", '"review"').meta,
    ] = "keep"
    without_asking: Annotated[
        bool, Field("Whether it goes out without your yes.", "true", needs="then").meta
    ] = False
    forge: Annotated[
        Forge | None,
        Field(
            "Where a pull request is opened.",
            '{ source = "github", repo = "acme/app", key = "github" }',
            needs="then",
        ).meta,
    ] = None
    send_to: Annotated[
        tuple[str, ...],
        Field(
            "Your own [channel.NAME] tables, which get each answer.",
            '["phone"]',
            forgive=values.lone_item,
            refers_to="channel",
        ).meta,
    ] = ()
    start_paused: Annotated[
        bool, Field("Whether it is paused when Rota first sees it, until you resume it.", "true").meta
    ] = False
    notify: Annotated[
        Literal["never", "needs_you", "run_says", "always"],
        Field("When to tell you of a run.", '"always"').meta,
    ] = "needs_you"

    @property
    def is_agent(self) -> bool:
        """Whether its runs are turns in a task. An agent on a terminal runs as a command does."""
        return self.command is None and not self.terminal

    @property
    def guards_its_workdir(self) -> bool:
        """Whether a task's commands may only read its folder, once it has read a stranger's text."""
        return bool(self.workdir) and not self.worktree and EDITS not in self.allow

    @property
    def sources(self) -> tuple[SourceTable, ...]:
        return self.watch + self.gather

    @property
    def timeout_seconds(self) -> int:
        """Zero is no limit."""
        return parse_duration(self.timeout)

    @property
    def catch_up_within(self) -> float | None:
        """The most lateness still worth running, or None to leave it to the timetable."""
        if isinstance(self.catch_up, bool):
            return math.inf if self.catch_up else 0
        return None if self.catch_up is None else parse_duration(self.catch_up)
