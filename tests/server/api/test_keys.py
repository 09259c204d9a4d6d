import pytest

from rota.core.actors import Actor, Level
from rota.core.errors import Invalid
from rota.secrets.keychain import Locked
from tests.support.keyrings import Keyring
from tests.support.world import ApiError

SERVERS = """
[model.mine]
base_url = "http://127.0.0.1:8080/v1"
name = "n"
key = "my-server"

[mcp.tracker]
url = "https://tracker.test/mcp"
key = "tracker"
"""


@pytest.fixture(autouse=True)
def _no_keyring(monkeypatch):
    Keyring(monkeypatch, works=False)


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("mail", {}, "sent to no web host"),
        ("forge", {"hosts": ["forge.test"], "path": "/acme"}, "GET to forge.test, under /acme"),
        ("anthropic", {}, "POST to api.anthropic.com"),
        ("openai", {}, "POST to api.openai.com"),
        ("openai", {"hosts": ["proxy.test"]}, "POST to proxy.test"),
        ("my-server", {}, "POST to 127.0.0.1:8080"),
        ("tracker", {}, "GET, POST and DELETE to tracker.test"),
        ("tracker", {"methods": ["post"]}, "POST to tracker.test"),
    ],
)
async def test_a_new_key_gets_no_more_reach_than_it_is_known_to_need(world, name, given, words):
    await world.start("")
    world.write(SERVERS)
    done = await world.call("POST", "/keys", {"name": name, "secret": "hunter-22", **given})
    keys = await world.get("/keys")
    assert [(key["name"], key["words"]) for key in keys] == [(name, words)]
    assert words in done["words"]
    assert "hunter" not in f"{done}{keys}"


async def test_a_renewed_key_keeps_its_grants_unless_others_are_given(world):
    await world.start("")
    await world.post("/keys", name="forge", secret="the first", hosts=["forge.test"], methods=["GET", "POST"])
    assert (
        "GET and POST to forge.test"
        in (await world.post("/keys", name="forge", secret="the second"))["words"]
    )
    narrowed = await world.post("/keys", name="forge", secret="the third", hosts=["forge.test"])
    assert "POST" not in narrowed["words"]


async def test_adding_a_providers_key_connects_its_model_until_it_is_removed(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "exported")
    await world.start("")
    await world.post("/keys", name="openai", secret="hunter-22")
    await world.restart()
    resolver = world.engine.resolver
    assert (resolver.model(None).provider, resolver.model("openai-chat:x").key) == ("openai", "hunter-22")
    await world.call("DELETE", "/keys/openai")
    assert resolver.model(None).key == "exported"
    with pytest.raises(ApiError, match="rota key list"):
        await world.call("DELETE", "/keys/openai")


async def test_pointing_a_model_at_another_server_does_not_take_its_key_there(world):
    await world.start(SERVERS)
    await world.post("/keys", name="my-server", secret="hunter-22")
    assert world.engine.resolver.model("mine").key == "hunter-22"
    await world.edit(SERVERS.replace("8080", "9090"))
    with pytest.raises(Invalid, match=r"rota key add my-server .*--host 127.0.0.1:9090"):
        world.engine.resolver.model("mine")


async def test_after_a_restart_a_passphrase_stands_between_a_model_and_its_key(world):
    await world.start(SERVERS)
    await world.post("/keys", name="my-server", secret="hunter-22")
    await world.post("/passphrase", passphrase="open sesame")
    await world.restart()
    assert [key["name"] for key in await world.get("/keys")] == ["my-server"]
    with pytest.raises(Locked):
        world.engine.resolver.model("mine")
    assert "Unlocked" in (await world.post("/unlock", passphrase="open sesame"))["words"]
    assert world.engine.resolver.model("mine").key == "hunter-22"


@pytest.mark.parametrize("pasted", ["sk-ant-" + "ab-3" * 20, "0123456789abcdef" * 2])
async def test_a_secret_typed_as_the_name_is_neither_kept_nor_repeated(world, pasted):
    await world.start("")
    with pytest.raises(ApiError, match="not the key itself") as refusal:
        await world.post("/keys", name=pasted, secret="x")
    assert pasted not in str(refusal.value)


async def test_an_invited_device_has_nothing_to_do_with_keys(world):
    await world.start("")
    world.actor = Actor("phone", Level.INVITED)
    for route in ("GET /keys", "POST /keys", "DELETE /keys/a", "POST /unlock", "POST /passphrase"):
        with pytest.raises(ApiError, match="Only the owner"):
            await world.call(*route.split())


async def test_connecting_a_provider_from_the_console_asks_before_it_replaces_the_key(world):
    await world.start("")
    await world.post("/keys", name="anthropic", secret="first-secret")
    body = {"provider": "anthropic", "secret": "second-secret"}
    answer = await world.http.post("/connect", json=body, headers={"Rota-Interactive": "1"})
    assert (answer.status_code, answer.json()["question"].endswith("Replace it?")) == (409, True)
    assert world.engine.keychain.secret("anthropic") == "first-secret"
