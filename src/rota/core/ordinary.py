"""Telling an ordinary setting, such as `NODE_ENV=production`, from one that may be a secret."""

import re

_SECRET_NAME = (
    r"KEY|TOKEN|SECRET|PASS|PWD|CRED|AUTH(?!OR(?!I))|PHRASE|MNEMONIC|PRIVATE|BEARER|COOKIE|HOOK|SIGNATURE"
    r"|(?<![A-Z])(?:PIN|PW|OTP|DSN|SALT|PEPPER|SEED|PAT|JWT|HMAC|SESSION|TOPIC|CODE)(?![A-Z])"
)
# The end of a name whose value is expected to have several parts.
_NAMES_A_PLACE = (
    r"(?<![A-Z])(?:PG)?(?:HOSTS?|HOSTNAME|DOMAIN|SERVER|ADDR|ADDRESS|URL|URI|ENDPOINT|ORIGINS?|PATH|DIR|ROOT|HOME"
    r"|FILE|NAME|USER|USERNAME|DB|DATABASE|SCHEMA|BUCKET|QUEUE|REGION|ZONE|TZ|TIMEZONE|LANG|LOCALE|ENV"
    r"|ENVIRONMENT|STAGE|MODE|MODEL|MODULE|BRANCH|REPO|PROJECT|NAMESPACE|IMAGE|VERSION|BACKEND|DRIVER)$"
    r"|PYTHONPATH|^LC_"
)
_PART = (
    r"[a-z]{1,14}|[A-Z][a-z]{1,13}|[A-Z]{1,14}"
    r"|[0-9]{1,5}|[A-Za-z]{1,3}[0-9]|[0-9]{1,3}[a-z]{1,2}|sqlite3|python3"
)
_UNPRONOUNCEABLE = r"(?i)[^aeiouy0-9]{6}"


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name.upper()))


def is_ordinary(name: str, value: str) -> bool:
    """A plain word or a small number or, under a name that calls for one, a plain address or path.

    Whatever has a login, a query or a part that looks random is not.
    """
    if is_secret_name(name) or (is_secret_name(value) and not value.startswith(("/", "~/"))):
        return False
    is_place = re.search(_NAMES_A_PLACE, name.upper())
    is_dotted_number = re.fullmatch(r"[0-9.]+", value)
    parts = filter(None, re.split(r"[-_./:,~]", value)) if is_place or is_dotted_number else [value]
    return all(re.fullmatch(_PART, part) and not re.search(_UNPRONOUNCEABLE, part) for part in parts)
