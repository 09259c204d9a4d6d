"""A draft that answers a mail. Its headers are a fixed few, whatever the mail held."""

import re
from datetime import UTC, datetime
from email import charset, policy
from email.header import Header
from email.message import Message
from email.utils import format_datetime

from rota.connectors.source import Item, OutgoingItem
from rota.core.clock import Instant
from rota.core.errors import Refused
from rota.core.text import one_line

MARKER_HEADER = "X-Rota-Draft"

_ADDRESS = r"(?a)(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)*"


def answered(outgoing: OutgoingItem) -> Item:
    if outgoing.kind != "draft" or outgoing.item is None:
        raise Refused("A mailbox takes only a draft that answers one of its mails.")
    return outgoing.item


def draft(outgoing: OutgoingItem, author: str, now: Instant) -> bytes:
    """To the sender alone. A Reply-To could lead it away from the person whom the mail seems to be from."""
    item = answered(outgoing)
    sender, message_id = item.reference["sender"], item.reference["message_id"]
    if not re.fullmatch(_ADDRESS, sender):
        raise Refused(
            f"The mail's sender, {one_line(sender, 80)!r}, is not an address that a draft can go to. "
            "Copy the answer from `rota outbox show`, and discard it."
        )
    author = author if re.fullmatch(_ADDRESS, author) else ""
    headers: dict[str, str | Header] = {
        "From": author,
        "To": sender,
        "Subject": _subject(item.fields["subject"]),
        "Date": format_datetime(datetime.fromtimestamp(now, UTC)),
        "Message-ID": f"<{outgoing.marker}@{author.partition('@')[2] or 'rota.invalid'}>",
        "In-Reply-To": message_id,
        "References": " ".join([*item.reference["references"], message_id]).strip(),
        MARKER_HEADER: outgoing.marker,
    }
    message = Message(policy.compat32.clone(linesep="\r\n", mangle_from_=False))
    for name, value in headers.items():
        if value:
            message[name] = value  # type: ignore[assignment]
    readable = charset.Charset("utf-8")
    readable.body_encoding = charset.QP
    message.set_payload(outgoing.body, readable)
    return message.as_bytes()


def _subject(theirs: str) -> Header:
    subject = one_line(theirs if theirs.lower().startswith("re:") else f"Re: {theirs}", 900)
    # What looks like an encoded word is itself encoded, or a reader would decode it into anything.
    return Header(subject, "utf-8" if "=?" in subject else None, header_name="Subject")
