"""Keeping the running services in step with their definitions and with what the person asked."""

import asyncio
from collections.abc import Callable
from typing import Literal

from rota.config.service import Service
from rota.config.tables import Problem
from rota.core.actors import FILE, Actor
from rota.core.errors import NotFound, Refused
from rota.core.text import did_you_mean
from rota.engine.services.service import Grounds, Resident, still_stands
from rota.store import services
from rota.store.services import Record, Wish
from rota.system.process.ending import end_survivors


class Supervisor:
    def __init__(self, grounds: Grounds, boot: Callable[[], str]) -> None:
        self.changed = grounds.changed
        self._grounds, self._boot, self._closing = grounds, boot, False
        self._residents = {
            name: Resident(grounds, name, *known) for name, known in services.every(grounds.store.db).items()
        }

    async def recover(self) -> None:
        """End what a crashed daemon left running, before any new copy starts."""
        left = [resident for resident in self._residents.values() if resident.record.alive]
        records = [resident.record for resident in left]
        await end_survivors(
            self._grounds.clock,
            sessions={each.pid: each.spawned_at for each in records if each.pid and each.spawned_at},
            marks=[resident.mark for resident in left],
        )
        for resident in left:
            resident.journal.note("The daemon ended while this was running.")
            resident.forget_process()

    def reconcile(self) -> None:
        if self._closing:
            return
        defined = self._grounds.catalog.config.services
        for name, service in defined.items():
            if name not in self._residents:
                self._meet(name, service)
        for name, resident in self._residents.items():
            before, resident.service, wish = resident.service, defined.get(name), resident.record.wish
            if wish and resident.service and not still_stands(wish, resident.service, self._boot()):
                resident.remember(None)
            if resident.is_wanted:
                resident.start()
            else:
                resident.stop()
            if before != resident.service:
                self.changed.send()

    async def close(self) -> None:
        self._closing = True
        for resident in self._residents.values():
            resident.stop()
        await asyncio.gather(*(resident.settled() for resident in self._residents.values()))
        self._grounds.store.recover()

    def defined(self) -> dict[str, Resident]:
        return {name: resident for name, resident in self._residents.items() if resident.service}

    def invalid(self) -> dict[str, Problem]:
        """The first problem of each service that has one of its own."""
        problems = reversed(self._grounds.catalog.config.problems)
        return {each.name: each for each in problems if each.kind == "service" and each.name is not None}

    def find(self, name: str) -> Resident:
        if resident := self.defined().get(name):
            return resident
        if problem := self.invalid().get(name):
            raise Refused(f"{name} is not valid yet. {problem}")
        if name in self._grounds.catalog.by_name:
            raise NotFound(f"{name} is a workflow, not a service. `rota trigger {name}` runs it now.")
        near = did_you_mean(name, [*self.defined(), *self.invalid()])
        raise NotFound(f"There is no service called {name[:80]!r}.{near or ' `rota services` lists them.'}")

    async def start(self, name: str, actor: Actor) -> bool:
        """Return False if it was running already. One that waits to restart starts now."""
        resident = self.find(name)
        if resident.process and resident.is_wanted:
            return False
        await self.restart(name, actor)
        return True

    async def restart(self, name: str, actor: Actor) -> None:
        resident = self._ask(name, "start", actor)
        resident.stop()
        resident.start()
        await resident.settled()

    async def stop(self, name: str, actor: Actor) -> bool:
        """Return False if it was not running."""
        resident = self._ask(name, "stop", actor)
        was_kept = resident.is_kept
        resident.stop()
        await resident.settled()
        return was_kept

    def resume_all(self) -> list[str]:
        """Let go of those that `start_paused` held. One that is not enabled stays down."""
        held = [
            each for each in self.defined().values() if (wish := each.record.wish) and wish.what == "pause"
        ]
        for resident in held:
            resident.remember(None)
        self.reconcile()
        return [resident.name for resident in held if resident.is_wanted]

    def _meet(self, name: str, service: Service) -> None:
        record = Record(self._wish("pause", service, FILE) if service.start_paused else None)
        with self._grounds.store.transaction() as db:
            number = services.create(db, name, record)
        self._residents[name] = Resident(self._grounds, name, number, record)

    def _ask(self, name: str, what: Literal["start", "stop"], actor: Actor) -> Resident:
        resident = self.find(name)
        assert resident.service
        resident.remember(self._wish(what, resident.service, actor))
        self.changed.send()
        return resident

    def _wish(self, what: Literal["start", "stop", "pause"], service: Service, actor: Actor) -> Wish:
        return Wish(what, actor.name, self._grounds.clock.now(), service.enabled, self._boot())
