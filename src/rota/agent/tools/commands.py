"""Running one command line to its end, and what it printed."""

import asyncio
import os
from collections.abc import Mapping, Sequence

from rota.agent.tools.overflow import keep_whole
from rota.agent.tools.tool import Bench
from rota.core.durations import say_duration
from rota.core.text import count, printable
from rota.system.process.spawning import Launch, Spawner
from rota.system.process.tether import tethered

_KEPT = 4_000_000  # Bytes from each end of the output.


async def run(argv: Sequence[str], variables: Mapping[str, str], seconds: float, bench: Bench) -> str:
    """No process of its session is left afterwards, even when this is cancelled."""
    output, late = _Output(bench), asyncio.Event()
    theirs, ours = os.pipe()
    with open(theirs), open(ours, "w"):
        launch = Launch(tethered(argv), bench.reach.folder, variables, stdin=theirs)
        child = Spawner(bench.clock).start(launch, output.hear)

        def time_out() -> None:
            late.set()
            child.kill()

        timer = bench.clock.call_later(seconds, time_out)
        try:
            code = await child.exited()
        finally:
            timer.cancel()
            child.kill()
            await child.wait()
    ending = f"Stopped after {say_duration(seconds)}, its timeout." if late.is_set() else f"Exit code {code}."
    return f"{await asyncio.to_thread(output.shown)}\n[{ending}]".lstrip("\n")


class _Output:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._redacted = bench, bench.secrets.redactor.stream()
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def hear(self, chunk: bytes) -> None:
        self._keep(self._redacted.feed(chunk))

    def shown(self) -> str:
        """The beginning and the end, if all of it would not fit."""
        self._keep(self._redacted.finish())
        lost = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{count(lost, 'byte')} were not kept.]\n" if lost else ""
        text = printable((self._head + gap.encode() + self._tail).decode(errors="replace"))
        room = self._bench.room
        if len(text) > room:
            head, tail = text[: room // 3], text[-room * 2 // 3 :]
            left_out = count(len(text) - len(head) - len(tail), "character")
            text = f"{head}\n[Left out: {left_out}. {keep_whole(text, head, self._bench)}]\n{tail}"
        return text.removesuffix("\n")

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        fits = _KEPT - len(self._head)
        self._head += data[:fits]
        self._tail += data[fits:]
        del self._tail[:-_KEPT]
