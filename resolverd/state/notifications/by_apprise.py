"""Sends the message on stdin to one Apprise URL. deliver.py runs it as a separate process."""

import json
import logging
import os
import re
import sys
from typing import Any


def main() -> int:
    try:
        import apprise
        import requests
    except ImportError:
        print("Apprise is not installed; install resolverd with the extra `notify`")
        return 1
    send = requests.Session.send

    def checked_send(self: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Apprise says only whether it succeeded, and some of its plugins would sleep through a Retry-After.
        try:
            response = send(self, request, **options)
        except requests.RequestException as error:
            print(type(error).__name__)
            raise
        if response.status_code == 429 or (response.status_code >= 400 and "Retry-After" in response.headers):
            print(f"Retry-After: {response.headers.get('Retry-After', 60)}\nHTTP {response.status_code}", flush=True)
            os._exit(os.EX_TEMPFAIL)
        if response.status_code >= 400:
            print(f"HTTP {response.status_code}")
        return response

    setattr(requests.Session, "send", checked_send)  # noqa: B010
    logging.disable()  # Its messages can quote the URL, which holds a token.
    message, services = json.load(sys.stdin), apprise.Apprise()
    if not services.add(os.environ["_RESOLVERD_URL"]):
        print("Apprise does not understand the URL")
        return 1
    body, title = _no_mentions(message["body"]), _no_mentions(message["title"])
    return 0 if services.notify(body, title, body_format=apprise.NotifyFormat.TEXT) else 1


def _no_mentions(text: str) -> str:
    """Breaks up mentions such as "@everyone" or "<!channel>", which in a chat would alert everybody."""
    return re.sub(r"@(?=everyone|here|channel|all)|<(?=[!@#])", "\\g<0>\u200b", text)


if __name__ == "__main__":
    sys.exit(main())
