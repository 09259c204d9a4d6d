"""Finding the program that a command names, and saying why it cannot start."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from rota.core.errors import Invalid

_INTERPRETER = re.compile(rb"#![ \t]*(/[^ \t\n\0]+)")


def find_program(argv: Sequence[str], folder: str | os.PathLike[str], env: Mapping[str, str]) -> str:
    """Its absolute path, as a shell in that folder and environment would find it."""
    _check_folder(folder)
    if not argv or not argv[0]:
        raise Invalid("The command is empty. Name a program to run.")
    name, start = argv[0], os.path.abspath(folder)
    search_path = [""] if "/" in name else os.get_exec_path(env)
    places = [os.path.join(start, each, name) for each in search_path]
    for place in places:
        if os.access(place, os.X_OK) and os.path.isfile(place):
            _check_interpreter(name, place)
            return place
    if found := next(filter(os.path.exists, places), None):
        if os.path.isdir(found):
            raise Invalid(f"{os.path.normpath(found)} is a folder, not a program.")
        raise Invalid(f"{os.path.normpath(found)} is not executable. Allow it with chmod +x.")
    if "/" in name:
        raise Invalid(f"There is no program at {os.path.normpath(places[0])}. Check the path.")
    path = os.pathsep.join(search_path)
    raise Invalid(f"There is no program {name!r} on the PATH ({path}). Install it, or give its full path.")


def why_not(argv: Sequence[str], error: OSError | ValueError) -> str:
    if isinstance(error, ValueError):
        cause = f"its arguments or environment cannot be passed to a program ({error})"
    elif error.errno == errno.ENOEXEC:
        cause = "it is not a program for this computer. A script needs a first line such as #!/bin/sh"
    else:
        cause = str(error.strerror)
    return f"Cannot start {' '.join(argv[:1])!r}: {cause}."


def _check_folder(folder: str | os.PathLike[str]) -> None:
    try:
        os.stat(os.path.join(folder, "."))
    except FileNotFoundError:
        raise Invalid(f"There is no folder {folder} to run in. Create it, or choose another.") from None
    except OSError as error:
        raise Invalid(f"Cannot run in {folder}: {error.strerror}. Choose another folder.") from None


def _check_interpreter(name: str, program: str) -> None:
    """The system would say only that the script itself is not found."""
    with suppress(PermissionError), open(program, "rb", buffering=0) as file:
        if (named := _INTERPRETER.match(file.read(256))) and not os.path.exists(named[1]):
            raise Invalid(
                f"Cannot start {name!r}: its interpreter is missing. "
                "Check its #! line, and that it has no Windows line endings."
            )
