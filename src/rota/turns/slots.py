"""The places that `max_agents` allows."""

from collections.abc import Callable

from rota.core.halt import Halt
from rota.core.signal import Signal


class Slots:
    def __init__(self, capacity: Callable[[], int]) -> None:
        self._capacity = capacity
        self._holders: set[Halt] = set()  # A piece of work is known by its halt.
        self._line: list[Halt] = []
        self.freed = Signal()

    @property
    def free(self) -> int:
        """For new runs. Turns that are already open come first."""
        return self._capacity() - len(self._holders) - len(self._line)

    def is_held_by(self, work: Halt) -> bool:
        return work in self._holders

    def take(self, work: Halt) -> None:
        self._holders.add(work)

    async def wait_and_take(self, work: Halt) -> None:
        if work not in self._holders:
            self._line.append(work)
            await work.wait(
                self.freed, lambda: self._line.index(work) < self._capacity() - len(self._holders)
            )
            self._line.remove(work)
            self.take(work)

    def put_back(self, work: Halt) -> None:
        """Wakes nobody: on a full disk, each try that this woke would fail and wake the next."""
        self._holders.discard(work)

    def release(self, work: Halt) -> None:
        self.put_back(work)
        self.freed.send()
