"""How deep JSON from outside may be. Filters, redaction and the TOML writer walk a value by recursion."""

from typing import Any

from msgspec import MsgspecError, json

from rota.core.errors import Invalid

DEEPEST = 50


class TooDeep(Invalid):
    pass


def check_nesting(text: str | bytes, subject: str = "") -> None:
    """Text that is not JSON passes, for its reader to judge."""
    if _is_too_deep(text):
        raise TooDeep(f"{subject} is nested more than {DEEPEST} deep".lstrip())


def _is_too_deep(text: str | bytes) -> bool:
    try:
        level: list[Any] = [[json.decode(text)]]
    except RecursionError:
        return True
    except (MsgspecError, UnicodeError):
        return False
    for _ in range(DEEPEST + 1):
        inside = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [each for each in inside if isinstance(each, dict | list)]):
            return False
    return True
