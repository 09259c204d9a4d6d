"""Pinging a monitor when a run starts, succeeds or fails."""

from urllib.parse import urlsplit

from rota.core.durations import HOUR
from rota.core.web import web_client
from rota.engine.delivery.worker import Sender, Undelivered
from rota.store.deliveries import Delivery, Ping

_SUFFIXES = {Ping.START: "/start", Ping.FAILURE: "/fail"}


def address(url: str, ping: Ping) -> str:
    if ping not in _SUFFIXES:
        return url
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/") + _SUFFIXES[ping]).geturl()


async def _send(delivery: Delivery) -> None:
    async with await web_client(timeout=10) as client:
        import httpx2

        try:
            url = address(delivery.target, Ping(delivery.body))
            async with client.stream("GET", url, follow_redirects=True) as response:
                status = response.status_code
        except httpx2.HTTPError as error:
            raise Undelivered(f"The server could not be reached ({type(error).__name__}).") from None
    # A monitor with no /start or /fail answers 404, and that must not hold up the pings that it does know.
    if status >= 400 and not (status == 404 and delivery.body != Ping.SUCCESS):
        raise Undelivered(f"The server answered {status}.")


PINGS = Sender(_send, stale_after=HOUR)
