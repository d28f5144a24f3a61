"""Sends the message on stdin to one Apprise URL. It runs as a process of its own; see courier."""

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

    def watched(session: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Apprise says only whether it succeeded, and some of its plugins would sleep out the wait themselves."""
        try:
            response = send(session, request, **options)
        except requests.RequestException as error:
            print(type(error).__name__)
            raise
        if response.status_code == 429 or (response.status_code >= 400 and "Retry-After" in response.headers):
            print(f"Retry-After: {response.headers.get('Retry-After', 60)}\nHTTP {response.status_code}", flush=True)
            os._exit(os.EX_TEMPFAIL)
        if response.status_code >= 400:
            print(f"HTTP {response.status_code}")
        return response

    setattr(requests.Session, "send", watched)  # noqa: B010
    logging.disable()  # Its messages can quote the URL, which holds a token.
    message, services = json.load(sys.stdin), apprise.Apprise()
    if not services.add(os.environ["_RESOLVERD_URL"]):
        print("Apprise does not understand the URL")
        return 1
    sent = services.notify(_inert(message["body"]), _inert(message["title"]), body_format=apprise.NotifyFormat.TEXT)
    return 0 if sent else 1


def _inert(text: str) -> str:
    """In a chat, "@everyone" or "<!channel>" in a report would ring every phone."""
    return re.sub(r"@(?=everyone|here|channel|all)|<(?=[!@#])", "\\g<0>\u200b", text)


if __name__ == "__main__":
    sys.exit(main())
