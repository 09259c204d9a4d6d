"""What a run printed or said, as a stream of text."""

import asyncio
from collections.abc import AsyncIterator
from sqlite3 import Connection

from rota.core.outcomes import OPEN
from rota.core.protocol.entries import Entry, Note, Reply, Result
from rota.core.text import one_line, printable
from rota.server.views.context import ViewContext
from rota.server.views.lines import say_call
from rota.server.views.needs import question_need
from rota.store import entries, questions, runs, turns
from rota.store.runs import Run
from rota.store.turns import Turn


def is_open(db: Connection, run: int) -> bool:
    found = runs.get(db, run)
    return found is not None and found.outcome in OPEN


async def run_output(context: ViewContext, run: Run, *, follow: bool) -> AsyncIterator[bytes]:
    """Its log, and then its agent's turn."""

    def own_turn() -> Turn | None:
        return next(iter(turns.of_run(context.db, run.task, run.id)), None) if run.task else None

    def live() -> bool:
        return follow and is_open(context.db, run.id) and own_turn() is None

    chunk = b"\n"
    async for chunk in context.logs.follow(run.id, live=live, wake=context.store.changed.next):
        yield chunk
    if turn := own_turn():
        if not chunk.endswith(b"\n"):
            yield b"\n"
        async for chunk in turn_output(context, turn, follow=follow):
            yield chunk


async def turn_output(context: ViewContext, turn: Turn, *, follow: bool) -> AsyncIterator[bytes]:
    db, drafts, teller, seen = context.db, context.drafts, _Teller(), 0
    announced = None
    while True:
        wakes = [context.store.changed.next(), drafts.changed.next()]
        going = follow and (current := turns.find(db, turn.id)) and current.outcome in OPEN
        fresh = entries.of_turn(db, turn, after=seen)
        seen = fresh[-1].id if fresh else seen
        text = "".join(teller.entry(each.entry) for each in fresh) + teller.draft(drafts.of(turn.id))
        if (question := questions.latest_of(db, turn)) and not question.answer and question.id != announced:
            announced, need = question.id, question_need(context, question)
            text += teller.entry(Note(f"Waiting for you. {need.why} `rota needs` shows {need.id} in full."))
        try:
            if text:
                yield printable(text).encode()
            if not going:
                return
            await asyncio.wait(wakes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wake in wakes:
                wake.cancel()


class _Teller:
    """Tells a reply once, though it sees it first as a draft and then as an entry."""

    def __init__(self) -> None:
        self._told = ""

    def draft(self, text: str) -> str:
        if not text:
            return ""
        told, self._told = self._told, text
        return text[len(told) :] if text.startswith(told) else f"\n{text}"

    def entry(self, entry: Entry) -> str:
        match entry:
            case Reply():
                return self.draft(entry.text) + self._lines(*(f"→ {say_call(call)}" for call in entry.calls))
            case Result(failed=True):
                return self._lines(f"  {one_line(entry.text)}")
            case Note():
                return self._lines(f"[{entry.text}]")
        return ""

    def _lines(self, *lines: str) -> str:
        told, self._told = self._told, ""
        return ("\n" if told and not told.endswith("\n") else "") + "".join(f"{line}\n" for line in lines)
