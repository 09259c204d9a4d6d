"""What a command printed, kept within bounds for the work that follows it."""

import hashlib
from functools import partial

from rota.core.tail import Tail
from rota.system.process.spawning import Listener

KEPT_BYTES = 64 * 1024
PRECHECK_VARIABLE = "ROTA_PRECHECK"


class Output:
    """Takes any amount of standard output, and keeps its beginning and its digest."""

    def __init__(self) -> None:
        self.head = bytearray()
        self.length = 0
        self.hash = hashlib.sha256()

    def add(self, chunk: bytes) -> None:
        self.head += chunk[: max(KEPT_BYTES - len(self.head), 0)]
        self.length += len(chunk)
        self.hash.update(chunk)

    @property
    def data(self) -> bytes:
        left_out = self.length - len(self.head)
        return bytes(self.head) + (f"\n[{left_out:,} more bytes are left out]".encode() if left_out else b"")

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class PrecheckOutput:
    """What a precheck printed, unredacted."""

    def __init__(self) -> None:
        self.output, self._errors = Output(), Tail()

    def listening_to(self, on_output: Listener, on_errors: Listener) -> tuple[Listener, Listener]:
        def both(first: Listener, second: Listener, chunk: bytes) -> None:
            first(chunk)
            second(chunk)

        return partial(both, self.output.add, on_output), partial(both, self._errors.add, on_errors)

    def for_next_command(self, exit_code: int) -> bytes:
        """Of one that failed and printed only errors, the last of those."""
        if exit_code and not self.output.data.strip():
            return self._errors.last_line(hide=str).encode()
        return self.output.data
