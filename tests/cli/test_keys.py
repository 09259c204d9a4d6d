from tests.support.model_server import says

SECRET = "made-up-secret-0123456789"


def test_a_key_is_added_locked_away_and_used_once_unlocked(rota, model):
    rota.write(f'{model.table()}key = "mine"\n\n[workflow.brief]\nprompt = "Well?"\nmodel = "local"')
    assert SECRET not in rota("key", "add", "mine", input=f"{SECRET}\r\n").stdout
    assert "127.0.0.1" in rota("key", "list").stdout
    assert "differ" in rota.on_terminal("key", "passphrase", answers=["open sesame", "open sesami"])
    shown = rota.on_terminal("key", "passphrase", answers=["open sesame"] * 2)
    assert "passphrase is set" in shown
    assert "sesame" not in shown

    rota.stop()
    rota.start()
    for command, exit_code in (("status", 0), ("needs", 0), ("doctor", 1)):
        assert "rota unlock" in rota(command, exits=exit_code).stdout
    assert "rota unlock" in rota("key", "add", "other", input=SECRET, exits=1).stderr
    rota("unlock", input="guess\n", exits=1)
    rota("unlock", input="open sesame\n")
    assert "not locked" in rota("unlock").stdout
    model.script(says("Very well."))
    rota("trigger", "brief", "--wait")
    assert model.requests[0].headers["authorization"] == f"Bearer {SECRET}"

    assert "Nothing was entered" in rota("key", "passphrase", exits=1).stderr
    assert "no passphrase" in rota("key", "passphrase", "--remove").stdout
    rota("key", "remove", "mine")
    assert rota.json("key", "list") == []


def test_a_key_is_bound_as_the_flags_say(rota):
    flags = ["--host", "a.example", "--host", "b.example:8080", "--method", "POST", "--path", "/v2"]
    assert SECRET not in rota.on_terminal("key", "add", "tracker", *flags, "--allow-http", answers=[SECRET])
    [key] = rota.json("key", "list")
    assert (key["hosts"], key["methods"]) == (["a.example", "b.example:8080"], ["POST"])
    assert (key["path"], key["allow_http"]) == ("/v2", True)


def test_a_secret_given_as_an_argument_is_refused_and_not_repeated(offline):
    for arguments in (["add", "mine"], ["add", "mine", "--host", "a.example"], ["passphrase"]):
        refusal = offline("key", *arguments, SECRET, exits=2).stderr
        assert "never an argument" in refusal
        assert SECRET not in refusal


def test_a_key_is_replaced_only_after_a_yes_or_by_a_script(rota):
    def stored():
        return rota.paths.keys.read_text()

    rota("key", "add", "mine", "--host", "a.example", input="first-secret")
    assert "Nothing was changed" in rota.on_terminal("key", "add", "mine", answers=[""])
    assert "first-secret" in stored()
    assert "Replaced" in rota.on_terminal("key", "add", "mine", answers=["y", "second-secret"])
    assert "second-secret" in stored()
    assert "Replace it?" not in rota.on_terminal("key", "add", "mine", "--replace", answers=["third-secret"])
    rota("key", "add", "mine", input="fourth-secret")
    assert "fourth-secret" in stored()
