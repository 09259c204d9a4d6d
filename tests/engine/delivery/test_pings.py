import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rota.store import deliveries


@pytest.fixture
def monitor():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if server.status == 200:
                server.paths.append(self.path)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/ping?id=7"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def all_delivered(world):
    await world.until(lambda db: not deliveries.pending_targets(db))


@pytest.mark.parametrize(
    ("keys", "paths"),
    [
        ('command = "true"', ["/ping/start?id=7", "/ping?id=7"]),
        ('command = "false"', ["/ping/start?id=7", "/ping/fail?id=7"]),
        ('command = "true"\nprecheck = "false"', ["/ping?id=7"]),
    ],
)
async def test_a_monitor_hears_of_starts_ends_and_skips(world, monitor, keys, paths):
    await world.start(f'[workflow.job]\nping = "{monitor.url}"\n{keys}')
    await world.run("job")
    await all_delivered(world)
    assert monitor.paths == paths


@pytest.mark.parametrize(("away", "paths"), [(60, ["/ping/start?id=7", "/ping?id=7"]), (7200, [])])
async def test_pings_outlive_an_outage_and_a_restart_until_they_would_mislead(world, monitor, away, paths):
    monitor.status = 503
    await world.start(f'[workflow.job]\nping = "{monitor.url}"\ncommand = "true"')
    await world.run("job")
    await world.until(lambda db: any(each.error for each in deliveries.recent(db, 1, "ping")))
    assert "answered 503" in str((await world.get("/workflows/job"))["facts"])
    monitor.status = 200
    await world.restart(away=away)
    await all_delivered(world)
    assert monitor.paths == paths


async def test_a_request_to_loopback_goes_through_no_proxy(world, monitor, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", monitor.url.partition("/ping")[0])
    await world.start(f'[workflow.job]\nping = "{monitor.url}"\ncommand = "true"\nprecheck = "false"')
    await world.run("job")
    await all_delivered(world)
    assert monitor.paths == ["/ping?id=7"]  # A proxy would be sent the whole address.


async def test_a_monitor_hears_of_no_success_while_a_prechecks_news_is_unhandled(world, monitor):
    keys = 'schedule = "@every 5m"\nprecheck = "echo news"\nrun_if = "changes"\ncommand = "false"'
    await world.start(f'[workflow.job]\nping = "{monitor.url}"\n{keys}')
    for _ in range(3):
        world.clock.advance(300)
        await world.settle()
        await all_delivered(world)
    assert await world.outcomes() == ["failed", "failed", "skipped"]
    assert [path for path in monitor.paths if "start" not in path] == ["/ping/fail?id=7"] * 3
