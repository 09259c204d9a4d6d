"""One service: when it should run, its output, and the loop that keeps its process running."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from rota.config.service import ServiceConfig
from rota.config.text_files import read_env_file
from rota.config.workflow import argv
from rota.core.cancellation import CancelToken
from rota.core.clock import Clock, Instant
from rota.core.durations import parse_duration
from rota.core.errors import RotaError
from rota.core.outcomes import Outcome, RunResult
from rota.core.paths import Paths
from rota.core.redaction import Redactor, secret_values
from rota.core.signal import Signal
from rota.engine.catalog import Catalog
from rota.sandbox.quarantine import Quarantine
from rota.sandbox.sweeping import refuse_if_in_doubt
from rota.store import services
from rota.store.database import Store
from rota.store.services import DesiredState, ServiceRecord
from rota.system.process.ending import MARK_VARIABLE
from rota.system.process.logs import Log, RunLogs
from rota.system.process.spawning import Child, Launch, Spawner

STEADY = 30
"""Seconds that a process must last for its end not to count as a quick one."""

FLAPPING = 3
"""Quick ends in a row."""

LONGEST_BACKOFF = 60


def still_stands(wish: DesiredState, service: ServiceConfig, boot: str) -> bool:
    if wish.what == "pause":
        return True
    if wish.enabled != service.enabled:  # The edit is the later word.
        return False
    return not (wish.what == "stop" and service.restart == "always" and wish.boot != boot)


def is_wanted(service: ServiceConfig, wish: DesiredState | None) -> bool:
    return wish.what == "start" if wish else service.enabled


def restart_wait(service: ServiceConfig, *, failed: bool, quick_ends: int) -> int | None:
    """None when it stays down."""
    if service.restart == "no" or (service.restart == "on-failure" and not failed):
        return None
    backoff: int = min(2 ** min(quick_ends - 1, 16), LONGEST_BACKOFF) if quick_ends else 0
    return max(parse_duration(service.restart_delay), backoff)


def starts_alike(one: ServiceConfig, other: ServiceConfig) -> bool:
    """The other keys apply without a restart."""
    return all(getattr(one, key) == getattr(other, key) for key in ("command", "workdir", "env", "env_file"))


log = logging.getLogger(__name__)

ROTATE_AT = 1024 * 1024


class ServiceLog:
    def __init__(self, folder: Path) -> None:
        self._files = RunLogs(folder)

    @cached_property
    def _current(self) -> int:
        return max(self._files.highest(), 1)

    def begin(self, heading: str) -> None:
        """Files turn over between starts, so that one process's screen can be rebuilt from one file."""
        try:
            if self._files.size(self._current) >= ROTATE_AT:
                self._files.remove(self._current - 1)
                self._current += 1
        except OSError as error:
            log.warning("Cannot rotate a service's log: %s", error)
        self.note(heading)

    def open(self, redactor: Redactor) -> Log:
        return self._files.open(self._current, redactor)

    def note(self, text: str) -> None:
        self._files.note(self._current, text)

    async def follow(
        self, *, live: Callable[[], bool], wake: Callable[[], Awaitable[object]]
    ) -> AsyncIterator[bytes]:
        def is_growing(file: int) -> bool:
            return file == self._current and live()

        file = self._current - 1
        while file <= self._current:
            async for piece in self._files.follow(file, live=partial(is_growing, file), wake=wake):
                yield piece
            file += 1


_STOPPED = RunResult(Outcome.CANCELLED)


class ServiceContext(NamedTuple):
    """What all services share."""

    paths: Paths
    store: Store
    clock: Clock
    catalog: Catalog
    spawner: Spawner
    changed: Signal


class Process(NamedTuple):
    child: Child
    log: Log
    service: ServiceConfig  # As it was defined when this started.
    started_at: Instant
    awake_at: float


class Exit(NamedTuple):
    at: Instant
    code: int | None  # None when it could not be started.
    last_words: str


class ManagedService:
    def __init__(self, context: ServiceContext, name: str, number: int, record: ServiceRecord) -> None:
        self.name, self.record = name, record
        self.mark = f"{context.paths.state}#service-{number}"
        self.journal = ServiceLog(context.paths.state / "services" / str(number))
        self.service: ServiceConfig | None = None  # None once it is no longer defined.
        self.process: Process | None = None
        self.last_exit: Exit | None = None
        self.next_start: Instant | None = None
        self.restarts = 0
        self._context, self._number = context, number
        self._quick_ends = 0
        self._cancel: CancelToken | None = (
            None  # Set from `start` until `stop`, even if the process ends for good.
        )
        self._keeping: asyncio.Task[None] | None = None

    @property
    def is_wanted(self) -> bool:
        return self.service is not None and is_wanted(self.service, self.record.wish)

    @property
    def is_kept(self) -> bool:
        """Whether it has a process, or is about to."""
        return self._keeping is not None and not self._keeping.done()

    @property
    def is_flapping(self) -> bool:
        return self._quick_ends >= FLAPPING and not (self.process and self._is_steady(self.process))

    @property
    def is_outdated(self) -> bool:
        return bool(self.process and self.service and not starts_alike(self.process.service, self.service))

    def remember(self, wish: DesiredState | None) -> None:
        self._commit(wish=wish)

    def forget_process(self) -> None:
        self._note(alive=False, pid=None, spawned_at=None)

    def start(self) -> None:
        """Does nothing a second time, until `stop`."""
        if self._cancel is None:
            self._cancel = CancelToken()
            self._keeping = asyncio.create_task(self._keep(self._cancel, self._keeping))
            self._keeping.add_done_callback(lambda _: self._context.changed.send())

    def stop(self) -> None:
        cancel, self._cancel = self._cancel, None
        if cancel:
            cancel(_STOPPED)

    async def settled(self) -> None:
        """Wait until the last `start` has been tried, or the last `stop` has taken effect."""
        earlier = self.process
        await self._context.changed.until(
            lambda: (
                not self.is_kept
                or (self._cancel and (self.next_start or self.process not in (None, earlier)))
            )
        )

    async def _keep(self, cancel: CancelToken, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])  # Never two copies at once.
        self.restarts = self._quick_ends = 0
        while self.service and not cancel.ending:
            self.last_exit = ended = await self._live(self.service, cancel)
            if cancel.ending or self.service is None:
                return
            wait = restart_wait(self.service, failed=ended.code != 0, quick_ends=self._quick_ends)
            if wait is None:
                return
            await self._rest(wait, cancel)
            self.restarts += not cancel.ending

    async def _rest(self, seconds: float, cancel: CancelToken) -> None:
        clock, over = self._context.clock, asyncio.Event()

        def end() -> None:
            self.next_start = None
            over.set()

        self.next_start, timer = clock.now() + seconds, clock.call_later(seconds, end)
        self._context.changed.send()
        with cancel.through(end):
            await over.wait()
        timer.cancel()

    async def _live(self, service: ServiceConfig, cancel: CancelToken) -> Exit:
        """Start one process, and see it out."""
        clock = self._context.clock
        try:
            self.process = process = self._spawn(service)
        except RotaError as error:
            self._quick_ends += 1
            self.journal.note(f"{self._stamp()} {error}")
            self.forget_process()
            return Exit(clock.now(), None, str(error))
        self._note(pid=process.child.pid, spawned_at=process.started_at)
        self._context.changed.send()
        with closing(process.log), cancel.through(process.child.stop):
            code = await process.child.exited()
            process.child.stop()  # What it left in the background would hold the next copy's port or lock.
            await process.child.wait()
        self.process, self._quick_ends = None, 0 if self._is_steady(process) else self._quick_ends + 1
        self.journal.note(f"{self._stamp()} " + ("Stopped." if cancel.ending else f"Exited with {code}."))
        self.forget_process()
        return Exit(clock.now(), code, process.log.last_words())

    def _spawn(self, service: ServiceConfig) -> Process:
        context = self._context
        self.journal.begin(f"{self._stamp()} Starting.")
        config = context.catalog.config
        refuse_if_in_doubt(Quarantine(context.paths.aside), lambda: config.files_obeyed_by(service))
        from_file = read_env_file(service.env_file) if service.env_file else {}
        log = self.journal.open(Redactor([*secret_values(from_file), *context.catalog.resolver.secrets()]))
        variables = {
            **os.environ,
            **from_file,
            **service.env,
            "ROTA_SERVICE": self.name,
            MARK_VARIABLE: self.mark,
        }
        launch = Launch(
            argv(service.command), service.workdir or os.path.expanduser("~"), variables, tty=True
        )
        self._commit(alive=True)
        child = context.spawner.start(launch, log.write)
        return Process(child, log, service, context.clock.now(), context.clock.awake())

    def _is_steady(self, process: Process) -> bool:
        return self._context.clock.awake() - process.awake_at >= STEADY

    def _stamp(self) -> str:
        return f"{datetime.fromtimestamp(self._context.clock.now(), self._context.catalog.zone):%F %T}"

    def _commit(self, **changes: Any) -> None:
        record = replace(self.record, **changes)
        with self._context.store.transaction() as db:
            services.save(db, self._number, record)
        self.record = record

    def _note(self, **changes: Any) -> None:
        """For what has happened already, and so must wait for room on a full disk."""
        self.record = replace(self.record, **changes)
        self._context.store.write_batched(lambda db: services.save(db, self._number, self.record))
