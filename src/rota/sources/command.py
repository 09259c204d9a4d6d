"""Items that a program prints, one JSON object on each line."""

import asyncio
import os
from typing import Any

from rota.config.sources import Lines
from rota.core.durations import MINUTE
from rota.core.errors import Invalid, RotaError
from rota.core.halt import Halt
from rota.core.outcomes import TIMED_OUT, Ending, Outcome
from rota.core.redaction import Redactor
from rota.core.tail import Tail
from rota.core.text import one_line
from rota.sources.objects import as_words, decode_object
from rota.sources.source import Item, Listing, Source

LARGEST_OUTPUT = 16 * 1024 * 1024
MOST_ITEMS = 50_000

_OWN_FIELDS = ("id", "version", "title", "body", "url")
_TOO_MUCH = Ending(Outcome.LIMITED)


class Command(Source[Lines]):
    async def check(self, cursor: dict[str, Any] | None) -> Listing:
        return Listing(await asyncio.to_thread(self._items, await self._run()), {})

    @property
    def _program(self) -> str:
        return os.path.basename(self.settings.command[0])

    async def _run(self) -> bytes:
        halt, output, errors = Halt(), bytearray(), Tail(64 * 1024)

        def hear(chunk: bytes) -> None:
            if len(output) + len(chunk) > LARGEST_OUTPUT:
                halt(_TOO_MUCH)
            else:
                output.extend(chunk)

        told = bytearray()
        async with self.means.launching(self.settings.command, told.extend) as launch:
            child = self.means.spawner.start(launch, hear, errors.add)
            try:
                with halt.through(child.stop), halt.after(self.means.clock, MINUTE, TIMED_OUT):
                    code = await child.wait()
            finally:
                child.stop()
                await child.wait()
        if halt.ending is TIMED_OUT:
            raise RotaError(f"{self._program} took more than a minute, and was stopped. Have it list less.")
        if halt.ending:
            raise RotaError(
                f"{self._program} printed more than {LARGEST_OUTPUT >> 20} MiB. Have it list less."
            )
        if code:
            last_words = errors.last_line(Redactor(self.means.keychain.secrets()).text)
            said = f"{one_line(last_words, 2000)} {one_line(told.decode(errors='replace'), 1000)}"
            raise RotaError(f"{self._program} exited with code {code}. {said}".strip())
        return bytes(output)

    def _items(self, output: bytes) -> list[Item]:
        items = []
        # Not `splitlines`, which also parts text at characters that JSON allows in a string.
        for number, line in enumerate(output.decode("utf-8-sig", errors="replace").split("\n"), start=1):
            if line.strip():
                try:
                    items.append(_item(decode_object(line.removeprefix("\ufeff"))))
                except Invalid as error:
                    raise Invalid(
                        f"Line {number} of what {self._program} printed {error}. Each is one object, "
                        'like {"id": 1, "title": "Hello"}; `jq -c ".[]"` makes those from an array.'
                    ) from None
            if len(items) > MOST_ITEMS:
                raise Invalid(f"{self._program} printed more than {MOST_ITEMS:,} items. Have it list fewer.")
        return items


def _item(printed: dict[str, Any]) -> Item:
    if type(printed.get("id")) not in (str, int, float) or printed["id"] == "":
        raise Invalid('has no "id" that is text or a number')
    for name in ("id", "version"):  # 12.0 is the 12 that was seen before.
        if isinstance(number := printed.get(name), float) and number.is_integer():
            printed[name] = int(number)
    own = {name: as_words(printed.get(name)) for name in _OWN_FIELDS}
    fields = {name: value for name, value in printed.items() if name not in _OWN_FIELDS[:-1]}
    return Item(own["id"], own["version"], own["title"], fields, own["body"], own["url"])


SOURCE = Command
