import random

import pytest

from rota.core.errors import Refused
from rota.core.redaction import Redactor, secret_values

BODY = "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
LABELS = ["sk-", "ghp_", "github_pat_", "xoxb-", "glpat-", "sk_live_", "AIza", "AKIA"]


def streamed(redactor, chunks):
    stream = redactor.stream()
    return b"".join(map(stream.feed, chunks)) + stream.finish()


@pytest.mark.parametrize(
    ("secrets", "text", "shown"),
    [
        (["hunter22"], "a hunter22, hunter22!", "a [redacted], [redacted]!"),
        (["abcdef", "defghi"], "<abcdefghi>", "<[redacted]>"),
        (["secret", "secret-longer"], "secret-longer secret-l", "[redacted] [redacted]-l"),
        (["one\ntwo"], "one\r\ntwo", "[redacted]"),
        (["pässwörd", "a.*[b"], "pässwörd a.*[b axb \udcff", "[redacted] [redacted] axb \udcff"),
        (["", "  "], "a  b", "a  b"),
        (["redact"], "redact", "[redacted]"),
    ],
)
def test_a_known_value_is_hidden_once_and_for_all(secrets, text, shown):
    redactor = Redactor(secrets)
    assert redactor.text(text) == redactor.text(shown) == shown


def test_a_value_that_is_not_text_is_hidden_as_a_process_prints_it():
    assert streamed(Redactor(["caf\udce9-pass"]), [b"<caf\xe9-pass>"]) == b"<[redacted]>"


@pytest.mark.parametrize("label", LABELS)
def test_a_key_is_known_by_its_shape(label):
    assert Redactor().text(f'key="{label}{BODY.upper()}"') == f'key="{label}[redacted]"'


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", "\n12:00:01 | "])
def test_a_private_key_is_hidden_however_its_lines_are_printed(line_break):
    key = line_break.join([BEGIN, *[BODY * 2] * 50, "Zz==", END])
    assert Redactor().text(f"a {key} b") == f"a {BEGIN}[redacted]{END} b"


def test_a_private_key_cut_short_is_hidden_and_the_log_goes_on():
    assert Redactor().text(f"{BEGIN}\n{BODY}\nand so on") == f"{BEGIN}[redacted]\nand so on"


@pytest.mark.parametrize(
    "text",
    [
        "task-runner-with-a-very-long-name-indeed",
        "sk-learn",
        ".sk-circle-bounce-animation-delay-2 {",
        "ASIAN_MARKETS_OPEN_AT_NINE_TODAY",
        BODY,
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize("output", [b"Continue? ", b"working -", b"s", b"done\n"])
def test_a_prompt_is_shown_without_waiting_for_more(output):
    assert Redactor(["hunter22"]).stream().feed(output) == output


@pytest.mark.parametrize("piece", ["a", "sk-", f"{BEGIN}\n", f"{BEGIN}\n{BODY}"])
def test_endless_near_secrets_are_not_held_back_without_bound(piece):
    stream, chunk = Redactor(["a" * 20 + "b"]).stream(), piece.encode() * (20_000 // len(piece))
    assert all(stream.feed(chunk * 5) for _ in range(3))


def test_only_the_values_of_an_env_file_that_could_be_secret_are_hidden():
    variables = {"DEBUG": "true", "WORKERS": "4", "USE_AUTH": "false", "PIN": "1234", "URL": "db://u:p@h"}
    assert secret_values(variables) == ["1234", "db://u:p@h"]


@pytest.mark.parametrize(
    "line",
    [
        "NODE_ENV=production",
        "TARGET=staging",
        "DB_HOST=localhost",
        "PGUSER=postgres",
        "DB_CLIENT=postgresql",
        "PORT=8000",
        "BIND=127.0.0.1",
        "AWS_REGION=eu-west-1",
        "API_URL=https://api.example.com/v1",
        "REDIS_URL=redis://localhost:6379/0",
        "LANG=en_US.UTF-8",
        "TZ=Europe/Lisbon",
        "DATA_DIR=/var/lib/shop",
        "GIT_AUTHOR_NAME=Ana",
        "DB_NAME=shop_test",
    ],
)
def test_an_ordinary_setting_is_no_secret(line):
    assert secret_values(dict([line.split("=", 1)])) == []


@pytest.mark.parametrize(
    "line",
    f"""DB_PASSWORD=postgres STRIPE={BODY} MAILER=hunter2 BACKUP=correct-horse ACCOUNT=4929123456 X=a9$Zq
    SLACK_WEBHOOK=https://chat.example.com/hooks/ops API_URL=https://api.example.com/?k=1 ID=qzxwvkjh
    PING_URL=https://hc.example.com/5bf66975-d4c7-4bf5 NTFY_TOPIC=alerts ADMIN=supersecret""".split(),
)
def test_a_value_is_a_secret_if_its_name_or_the_value_itself_is_not_ordinary(line):
    name, value = line.split("=", 1)
    assert secret_values({name: value}) == [value]


def test_the_password_in_an_address_is_hidden_on_its_own_unless_it_is_a_plain_word():
    assert secret_values({"DB": "postgres://app:x7%21kQ9z@db/shop"})[1:] == ["x7!kQ9z"]
    assert secret_values({"DB": "postgres://postgres:postgres@db/shop"})[1:] == []


def test_tokenized_text_holds_no_secret_and_comes_back_only_for_who_knows_it():
    redactor = Redactor(["hunter22", "hunter22b", "secret"])
    guess = redactor.tokenize("hunter22")
    for text in ("a hunter22b, hunter22 [redacted] [secret: secret", guess):
        assert "hunter22" not in redactor.tokenize(text)
        assert redactor.detokenize(redactor.tokenize(text)) == text
    assert Redactor().detokenize(guess, missing="?") == "?"
    with pytest.raises(Refused, match="changed or removed"):
        Redactor().detokenize(guess)


@pytest.mark.parametrize("seed", range(4))
def test_any_split_of_a_stream_gives_the_same_bytes(seed):
    chance = random.Random(seed)
    secrets = ["hunter22", "abab", "babc", "one\ntwo", "pässwörd", "22sk-A"]
    pieces = [
        *secrets,
        *LABELS,
        BEGIN,
        END,
        BODY,
        BODY[:9],
        BODY.upper(),
        BODY * 40,
        "." * 80,
        "hunt",
        *"ab -_\nAI",
    ]
    for _ in range(150):
        redactor = Redactor(known := chance.sample(secrets, chance.randint(0, 4)))
        text = "".join(chance.choices(pieces, k=chance.randint(1, 16)))
        data, whole = text.encode(), redactor.text(text)
        assert not any(secret in whole for secret in known)
        for most in 3, 30, 300:
            cuts = sorted(chance.choices(range(len(data)), k=min(most, len(data))))
            chunks = [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            assert streamed(redactor, chunks).decode() == whole, (known, chunks)
