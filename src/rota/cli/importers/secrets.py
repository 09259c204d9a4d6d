"""Pointing out secrets, which would go into a config file and from there into the record."""

import re

from rota.cli.importers.entries import Reading
from rota.core.ordinary import is_secret_name
from rota.core.redaction import Redactor, secret_values

_PASSWORD_IN_URL = r"://[^\s/:@]*:[^\s/@$]+@"
_WAY_OUT = "Move it to an env_file, whose values are kept out of logs and records."


def note_secret_variable(reading: Reading, line: int, name: str, value: str) -> None:
    is_path = value.startswith(("/", "~/"))  # It only says where a secret is.
    has_secret_name = is_secret_name(name) and secret_values({name: value}) and not is_path
    if has_secret_name or _holds_secret(value):
        reading.note(line, f"{name[:60]} looks like a secret, and is copied into env as it is. {_WAY_OUT}")


def note_secret_command(reading: Reading, line: int, command: str) -> None:
    if _holds_secret(command):
        reading.note(line, f"This command seems to hold a secret, and is copied as it is. {_WAY_OUT}")


def _holds_secret(text: str) -> bool:
    return Redactor().text(text) != text or bool(re.search(_PASSWORD_IN_URL, text))
