import asyncio
import subprocess
import sys

import pytest
from keyring.backends import null

from rota.core.errors import Forbidden, Invalid, NotFound, Refused
from rota.secrets.bindings import Binding
from rota.secrets.keychain import KEYRING_TIMEOUT, KEYRING_TIMEOUT_AT_START, Locked

FORGE = Binding(("forge.test",))
USE = "forge", "https://forge.test/user", "GET"


def test_a_daemon_with_no_keys_loads_no_library_and_writes_no_file(tmp_path):
    program = (
        "import asyncio, pathlib, sys; from rota.core.paths import Paths\n"
        "from rota.secrets.keychain import Keychain\n"
        "asyncio.run(Keychain(Paths(pathlib.Path(), pathlib.Path())).open())\n"
        "print({'keyring', 'cryptography', 'httpx2'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"set()\n"
    assert list(tmp_path.iterdir()) == []


async def test_on_a_server_a_pasted_key_lives_in_a_private_file(start):
    await (await start()).add("forge", "\ufeff hunter-22\r\n", FORGE)
    keychain = await start()
    assert (keychain.secret_for(*USE), keychain.secrets()) == ("hunter-22", ["hunter-22"])
    assert (keychain.home, keychain.path.stat().st_mode & 0o777) == ("file", 0o600)
    with pytest.raises(NotFound, match=r"mean 'forge'.*`rota key add forg --host a.test --method POST`"):
        keychain.secret_for("forg", "https://a.test", "POST")


@pytest.mark.parametrize("secret", ["", " \n", "a\0b", "x" * 16_385], ids=len)
async def test_what_cannot_be_a_secret_does_not_replace_one(start, secret):
    keychain = await start()
    await keychain.add("forge", "hunter-22", FORGE)
    with pytest.raises(Invalid):
        await keychain.add("forge", secret, FORGE, replacing=True)
    assert keychain.secret_for(*USE) == "hunter-22"


async def test_on_a_desktop_only_the_keyring_holds_secrets_and_only_current_ones(start, keyring):
    keyring.works = True
    keychain = await start()
    await keychain.add("forge", "hunter-1", FORGE)
    with pytest.raises(Refused, match="already a key called forge"):
        await keychain.add("forge", "hunter-2", FORGE)
    assert keychain.secret("forge") == "hunter-1"
    await keychain.add("forge", "hunter-2", FORGE, replacing=True)
    assert (await start()).secret_for(*USE) == "hunter-2"
    assert "hunter" not in keychain.path.read_text()
    assert "hunter-1" not in str(keyring.items)
    await keychain.remove("forge")
    assert keyring.items == {}


async def test_a_keyring_that_is_switched_off_loses_no_key(start, monkeypatch):
    monkeypatch.setattr("keyring.core._keyring_backend", null.Keyring())
    await (await start()).add("forge", "hunter-22", FORGE)
    assert (await start()).secret_for(*USE) == "hunter-22"


async def test_a_locked_keyring_locks_the_keychain_and_spills_nothing(start, keyring):
    keyring.works = True
    keychain = await start()
    await keychain.add("forge", "hunter-22", FORGE)
    keyring.works = False
    with pytest.raises(Refused, match="Nothing was changed"):
        await keychain.add("other", "hunter-33", FORGE)
    keychain = await start()
    with pytest.raises(Locked, match="Unlock the keyring, then use `rota unlock`"):
        keychain.secret_for(*USE)
    keyring.works = True
    await keychain.unlock("")
    assert keychain.secrets() == ["hunter-22"]


async def test_a_keyring_that_hangs_lets_the_daemon_start_and_unlocks_when_it_answers(start, keyring, clock):
    keyring.works = True
    await (await start()).add("forge", "hunter-22", FORGE)
    keyring.answering.clear()
    starting = asyncio.create_task(start())
    await clock.until_alarm_in(KEYRING_TIMEOUT_AT_START)
    clock.advance(KEYRING_TIMEOUT_AT_START)
    keychain = await starting
    assert keychain.locked
    keyring.answering.set()
    await keychain.changed.until(lambda: not keychain.locked)
    assert keychain.secret_for(*USE) == "hunter-22"


async def test_a_first_key_goes_in_the_file_when_the_keyring_hangs(start, keyring, clock):
    keyring.answering.clear()
    keychain = await start()
    adding = asyncio.create_task(keychain.add("forge", "hunter-22", FORGE))
    await clock.until_alarm_in(KEYRING_TIMEOUT)
    clock.advance(KEYRING_TIMEOUT)
    await adding
    assert (await start()).secret_for(*USE) == "hunter-22"


async def test_an_emptied_keyring_says_how_to_start_again(start, keyring):
    keyring.works = True
    await (await start()).add("forge", "hunter-22", FORGE)
    keyring.items.clear()
    assert "no longer has the secrets" in (await start()).why_locked


async def test_a_passphrase_hides_secrets_but_not_names(start, keyring):
    keyring.works = True
    keychain = await start()
    await keychain.add("forge", "hunter-22", FORGE)
    await keychain.set_passphrase("caf\u00e9")
    assert "hunter" not in keychain.path.read_text() + str(keyring.items)

    keychain = await start()
    assert (keychain.bindings(), keychain.secrets()) == ({"forge": FORGE}, [])
    with pytest.raises(Locked, match="rota unlock"):
        keychain.secret_for(*USE)
    for change in (keychain.add("a", "b", FORGE), keychain.remove("forge"), keychain.set_passphrase("")):
        with pytest.raises(Locked):
            await change
    with pytest.raises(Forbidden, match="not the passphrase"):
        await keychain.unlock("tea")
    await keychain.unlock("cafe\u0301")
    await keychain.set_passphrase("")
    assert (await start()).secret_for(*USE) == "hunter-22"


async def test_a_binding_edited_in_the_encrypted_file_is_noticed_and_undone(start):
    keychain = await start()
    await keychain.set_passphrase("open sesame")
    await keychain.add("forge", "hunter-22", FORGE)
    keychain.path.write_text(keychain.path.read_text().replace("forge.test", "other.test"))
    keychain = await start()
    await keychain.unlock("open sesame")
    assert keychain.was_edited
    with pytest.raises(Forbidden):
        keychain.secret_for("forge", "https://other.test", "GET")
    assert (await start()).bindings() == {"forge": FORGE}


@pytest.mark.parametrize("damage", [b"", b'{"listing": 3}', b'{"\xff": 1}'])
async def test_a_damaged_file_is_never_written_over(start, damage):
    (await start()).path.write_bytes(damage)
    keychain = await start()
    with pytest.raises(Locked, match="move it away"):
        await keychain.add("forge", "hunter-22", FORGE)
    assert keychain.path.read_bytes() == damage
    keychain.path.unlink()
    await keychain.unlock("")
    assert not keychain.locked


async def test_a_write_that_fails_leaves_the_old_key_in_force(start, keyring):
    keyring.works = True
    keychain = await start()
    await keychain.add("forge", "hunter-1", FORGE)
    keychain.path.with_suffix(".new").mkdir()
    with pytest.raises(Refused, match="cannot be written"):
        await keychain.add("forge", "hunter-2", FORGE, replacing=True)
    assert keychain.secret_for(*USE) == (await start()).secret_for(*USE) == "hunter-1"


async def test_keys_added_at_once_are_all_kept(start):
    keychain = await start()
    await asyncio.gather(*(keychain.add(name, "hunter-22", FORGE) for name in "abcde"))
    assert sorted((await start()).bindings()) == list("abcde")
