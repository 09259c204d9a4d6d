import httpx2
import pytest

from rota.server.middleware import AuthMiddleware


@pytest.mark.parametrize(
    ("settings", "address", "status"),
    [
        ("", "http://127.0.0.1", 421),
        ("", "http://desk.test", 421),
        ('public_url = "https://desk.test"', "http://desk.test", 421),
        ('public_url = "https://desk.test"', "https://localhost", 421),
        ('public_url = "https://desk.test"', "https://desk.test", 200),
    ],
)
async def test_another_computer_gets_the_console_only_over_tls_and_webhooks_always(
    world, settings, address, status
):
    await world.start(f"[settings]\n{settings}")
    from_afar = httpx2.ASGITransport(AuthMiddleware(world.server), client=("192.0.2.7", 50000))
    claims = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.1", "Forwarded": "proto=https"}
    async with httpx2.AsyncClient(transport=from_afar, base_url=address, headers=claims) as client:
        assert (await client.get("/sign-in")).status_code == status
        assert "takes webhooks" in (await client.post("/hooks/job")).text
