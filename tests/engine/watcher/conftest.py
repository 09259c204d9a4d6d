import json

import pytest


class Feed:
    """A command source whose items the test decides."""

    def __init__(self, world):
        self._world, self.file = world, world.folder / "feed.jsonl"
        self.log = world.folder / "handled.jsonl"
        self.log.touch()
        self.show()

    def show(self, *items):
        lines = (item if isinstance(item, dict) else {"id": item} for item in items)
        self.file.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def table(self, more=""):
        return f'{{ source = "command", command = ["cat", "{self.file}"]{more} }}'

    def workflow(self, more="", *, then="true", source=""):
        # One write, since two runs may be going at once.
        command = f'printf "%s\\n" "$(cat "$ROTA_EVENT")" >> {self.log}; {then}'
        return f"[workflow.job]\nwatch = {self.table(source)}\ncommand = '{command}'\n{more}"

    async def start(self, toml):
        await self._world.start(toml)
        await self.poll()

    async def poll(self, *items, settle=True):
        if items:
            self.show(*items)
        await self._world.post("/workflows/job/poll")
        if settle:
            await self._world.settle()

    def handled(self, *fields):
        events = [json.loads(line) for line in self.log.read_text().splitlines()]
        return [tuple(event[field] for field in fields) if fields else event["id"] for event in events]


@pytest.fixture
def feed(world):
    return Feed(world)
