"""Items that a program prints, one JSON object on each line."""

import os
import shlex
from typing import Annotated, Any

from rota.connectors.connector import Connector
from rota.connectors.objects import as_words, decode_object
from rota.connectors.source import Item, Listing, Source, SourceContext
from rota.core import values
from rota.core.durations import MINUTE
from rota.core.errors import Invalid, RotaError
from rota.core.fields import Field
from rota.core.outcomes import TIMED_OUT, Outcome, RunResult
from rota.core.redaction import Redactor
from rota.core.tail import Tail
from rota.core.text import one_line

LARGEST_OUTPUT = 16 * 1024 * 1024
MOST_ITEMS = 50_000

_OWN_FIELDS = ("id", "version", "title", "body", "url")
_TOO_MUCH = RunResult(Outcome.LIMITED)


def _check_fixed_program(command: tuple[str, ...]) -> None:
    values.check_command(command)
    if "/" in command[0] and not os.path.isabs(command[0]):
        raise Invalid(
            f"{command[0][:80]!r} is a relative path, so whatever lands in the folder would be run. "
            "Give the program's full path, or a name on the PATH."
        )


def _program_at_home(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], str) and value[0].startswith("~/"):
        return [os.path.expanduser(value[0]), *value[1:]]
    return value


class CommandConnector(Connector, frozen=True, tag="command"):
    """The JSON lines that a program prints."""

    named_after = ("command",)

    command: Annotated[
        tuple[str, ...],
        Field(
            "A program and its arguments, run in workdir with no shell.",
            '["list-tickets", "--open"]',
            coerce=_program_at_home,
            check=_check_fixed_program,
        ).meta,
    ]

    def open(self, context: SourceContext) -> Source[Any]:
        return CommandSource(self, context)

    def describe(self) -> str:
        return f"items from `{one_line(shlex.join(self.command), 80)}`"

    @property
    def program(self) -> tuple[str, ...]:
        return self.command


class CommandSource(Source[CommandConnector]):
    async def check(self, cursor: dict[str, Any] | None) -> Listing:
        import asyncio

        return Listing(await asyncio.to_thread(self._items, await self._run()), {})

    @property
    def _program(self) -> str:
        return os.path.basename(self.settings.command[0])

    async def _run(self) -> bytes:
        from rota.core.cancellation import CancelToken

        cancel, output, errors = CancelToken(), bytearray(), Tail(64 * 1024)

        def on_output(chunk: bytes) -> None:
            if len(output) + len(chunk) > LARGEST_OUTPUT:
                cancel(_TOO_MUCH)
            else:
                output.extend(chunk)

        sandbox_note = bytearray()
        async with self.context.launching(self.settings.command, sandbox_note.extend) as launch:
            child = self.context.spawner.start(launch, on_output, errors.add)
            try:
                with cancel.through(child.stop), cancel.after(self.context.clock, MINUTE, TIMED_OUT):
                    code = await child.wait()
            finally:
                child.stop()
                await child.wait()
        if cancel.ending is TIMED_OUT:
            raise RotaError(f"{self._program} took more than a minute, and was stopped. Have it list less.")
        if cancel.ending:
            raise RotaError(
                f"{self._program} printed more than {LARGEST_OUTPUT >> 20} MiB. Have it list less."
            )
        if code:
            last_line = errors.last_line(Redactor(self.context.keychain.secrets()).text)
            detail = f"{one_line(last_line, 2000)} {one_line(sandbox_note.decode(errors='replace'), 1000)}"
            raise RotaError(f"{self._program} exited with code {code}. {detail}".strip())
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
