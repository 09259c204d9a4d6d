"""Our own TLS certificate, as its files stand now."""

import asyncio
import logging
import os
import ssl

from rota.config.tables import Settings

log = logging.getLogger(__name__)


class Certificate:
    def __init__(self) -> None:
        self.error: str | None = None
        self._context: ssl.SSLContext | None = None
        self._stamps: list[tuple[int, int]] = []

    async def current(self, settings: Settings) -> ssl.SSLContext | None:
        """A renewal is picked up by the next connection. While it is half done, the last good pair serves."""
        if settings.tls_cert and settings.tls_key:
            await asyncio.to_thread(self._refresh, settings.tls_cert, settings.tls_key)
        else:
            self._context, self._stamps, self.error = None, [], None
        return self._context

    def _refresh(self, certificate: str, key: str) -> None:
        try:
            stamps = [(file.st_ino, file.st_ctime_ns) for file in map(os.stat, (certificate, key))]
            if stamps != self._stamps:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate, key, password="")  # Or OpenSSL would prompt for one.
                self._context, self._stamps = context, stamps
            self.error = None
        except ssl.SSLError:
            self._fail("They must be a PEM certificate and its own key, with no passphrase.")
        except OSError as error:
            self._fail(f"{error.strerror}: {error.filename or f'{certificate} or {key}'}.")

    def _fail(self, cause: str) -> None:
        error = f"Cannot use tls_cert and tls_key in [settings]. {cause}"
        if error != self.error:
            log.warning("%s", error)
        self.error = error
