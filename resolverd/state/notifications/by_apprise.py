"""Sends the message on stdin to one Apprise URL. deliver.py runs it as a separate process."""

import json
import logging
import os
import re
import sys
from typing import Any

from resolverd.util.network import CA_REMEDY, PROXY_REMEDY, with_known_scheme


def main() -> int:
    try:
        import apprise
        import requests
    except ImportError:
        print("Apprise is not installed; install resolverd with the extra `notify`")
        return 1
    send = requests.Session.send

    def checked_send(self: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options = _with_network_settings(options)
        # Apprise says only whether it succeeded, and some of its plugins would sleep through a Retry-After.
        try:
            response = send(self, request, **options)
        except (OSError, ValueError) as error:
            has_proxy = bool(requests.utils.select_proxy(request.url or "", options["proxies"]))
            print(_describe(error, has_proxy=has_proxy))
            # Its plugins catch no other kind.
            raise requests.RequestException from None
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


def _with_network_settings(options: dict[str, Any]) -> dict[str, Any]:
    """requests reads the proxy variables and its own CA variables, but not those that our other requests go by."""
    proxies = {
        kind: url if kind == "no" else with_known_scheme(url) for kind, url in options.get("proxies", {}).items()
    }
    verify = options.get("verify", True)
    if verify is True:
        verify = os.environ.get("SSL_CERT_FILE") or True
    return options | {"proxies": proxies, "verify": verify}


def _describe(error: Exception, *, has_proxy: bool) -> str:
    """Never quotes the error, which holds the URL."""
    name = type(error).__name__
    if name == "SSLError" or "CA certificate bundle" in str(error):
        return f"{name}; REQUESTS_CA_BUNDLE, or else {CA_REMEDY}"
    return f"{name}, through the proxy; {PROXY_REMEDY}" if has_proxy else name


def _no_mentions(text: str) -> str:
    """Breaks up mentions such as "@everyone" or "<!channel>", which in a chat would alert everybody."""
    return re.sub(r"@(?=everyone|here|channel|all)|<(?=[!@#])", "\\g<0>\u200b", text)


if __name__ == "__main__":
    sys.exit(main())
