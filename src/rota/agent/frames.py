"""Marks off a text so that nothing in it can pass for what comes after."""

import json
import re
from hashlib import sha256

from rota.core.protocol.entries import Attachment

_FRAME = r'(?ms)^<([a-z]+-[0-9a-f]{20}) name=("[^\n]*")>\n(.*?)\n</\1>$'


def framed(name: str, text: str, kind: str = "data") -> str:
    """The tag holds a hash of what it encloses, so the text cannot contain its own closing tag."""
    name = json.dumps(name, ensure_ascii=False)
    tag = f"{kind}-{sha256((name + text).encode()).hexdigest()[:20]}"
    return f"<{tag} name={name}>\n{text}\n</{tag}>"


def frames_in(text: str) -> list[Attachment]:
    """The outermost ones, in order."""
    return [Attachment(json.loads(name), inside) for _, name, inside in re.findall(_FRAME, text)]
