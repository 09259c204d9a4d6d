"""Files of NAME=value lines. They hold secrets, so no message quotes them."""

import io
import os
import re

from rota.config.text_files import MIB, BadFile, read_text
from rota.core.values import VARIABLE_NAME

LARGEST_ENV_FILE = MIB


def read_env_file(path: str | os.PathLike[str]) -> dict[str, str]:
    """Values are taken as written: `$OTHER` is not expanded."""
    from dotenv.parser import parse_stream

    file = os.fspath(path)
    variables = {}
    for name, value, (source, line), failed in parse_stream(io.StringIO(read_text(file, LARGEST_ENV_FILE))):
        if name is None and not failed:
            continue
        if name is None or value is None or not re.fullmatch(VARIABLE_NAME, name):
            blank_lines = source.removesuffix(source.lstrip()).count("\n")
            raise BadFile(
                file, line + blank_lines, "This line is not NAME=value. Check its name, its = and its quotes."
            )
        variables[name] = value
    return variables
