"""What a mail means by the name of a charset."""

import codecs

import webencodings  # type: ignore[import-untyped]

# Browsers take more than the library's codecs for these: further characters, and a byte order mark.
_WIDER = {"gbk": "gb18030", "utf-16le": "utf-16"}


def codec_for(label: str) -> str:
    """As browsers read it: `iso-8859-1` is windows-1252, and `gb2312` is GB 18030."""
    label = label.strip().lower()
    if label in ("ascii", "us-ascii"):  # Mail programs often claim it for UTF-8.
        return "utf-8"
    try:
        known = webencodings.lookup(label)
        if known and known.name not in ("replacement", "x-user-defined"):
            return _WIDER.get(known.name) or str(known.codec_info.name)
        # Mail also uses charsets that browsers have dropped, such as UTF-7.
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if name == "punycode" else name  # It is no charset, and would take minutes.


def decode(data: bytes, label: str) -> str:
    try:
        return data.decode(codec_for(label), "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):  # One of Python's codecs that is not for text.
        return data.decode(errors="replace")
