"""The limit on failed sign-ins."""

from collections.abc import Iterator
from contextlib import contextmanager

from rota.core.clock import Clock
from rota.core.durations import MINUTE
from rota.core.errors import Forbidden

MOST_FAILURES = 10


class TooManyAttempts(Forbidden):
    def __init__(self) -> None:
        super().__init__("Too many sign-ins have failed. Wait a minute, or use a new link.")


class Attempts:
    """Counted against the invitation or passkey that is tried, since behind a proxy all share one address.

    A stranger can name neither, so strangers use up only the allowance for naming nothing.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures: list[tuple[str | None, float]] = []

    @contextmanager
    def at(self, target: str | None) -> Iterator[None]:
        """What happens inside is a failure if it raises."""
        now = self._clock.awake()
        self._failures = [(each, when) for each, when in self._failures if now - when < MINUTE]
        if sum(each == target for each, _ in self._failures) >= MOST_FAILURES:
            raise TooManyAttempts
        try:
            yield
        except Forbidden:
            self._failures.append((target, now))
            raise
