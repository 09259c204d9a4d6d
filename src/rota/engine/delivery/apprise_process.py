"""A process that hands one message to Apprise, whose hundred plugins the daemon then never has to hold.

It reads the address, title, text and link as JSON on standard input, where `ps` cannot show them.
"""

import json
import sys

FAILED, NO_ADDRESS = 1, 3


def main() -> int:
    import apprise

    address, title, text, link = json.load(sys.stdin.buffer)
    services = apprise.Apprise()
    if not services.add(address):
        return NO_ADDRESS
    for service in services:
        # By default a long text is passed on whole, and a service that refuses it would do so for ever.
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.SPLIT
        if link and getattr(service, "click", "") is None:  # On ntfy, a tap then opens it.
            service.click = link  # type: ignore[attr-defined]
    return 0 if services.notify(text, title, body_format=apprise.NotifyFormat.TEXT) else FAILED


if __name__ == "__main__":
    sys.exit(main())
