import os
import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.support.daemon import Rota

NOBODY = 65534


def status_of(link, account):
    """A socket belongs to the account that made it."""
    address = urlsplit(link)
    connection = HTTPConnection(address.netloc)
    os.seteuid(account)
    try:
        connection.sock = socket.socket()
    finally:
        os.seteuid(0)
    with connection.sock:
        connection.sock.connect((address.hostname, address.port))
        connection.request("GET", f"{address.path}?{address.query}")
        with connection.getresponse() as answer:
            return answer.status


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="It needs a second account on Linux."
)
def test_a_link_read_from_the_browsers_command_line_is_no_use_to_another_account(tmp_path):
    with Rota(tmp_path / "rota") as rota:
        opened = rota.start().client.post("links", this_account_only=True)["link"]
        assert (status_of(opened, NOBODY), status_of(opened, 0)) == (403, 303)
        assert status_of(rota.json("up")["link"], NOBODY) == 303  # The printed one may be handed on.
