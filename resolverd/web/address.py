"""The server's URL, and the host names that it answers to."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

# None of these can be registered, so no stranger's page can have one.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def connectable_host(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def url_of(host: str, port: int) -> str:
    host = connectable_host(host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def is_our_host(header: str, allowed: Collection[str]) -> bool:
    """Whether a Host header names this server, and not a stranger's domain that was pointed at this machine."""
    try:
        parts = urlsplit(f"//{header}")
        name = parts.hostname or ""
        if parts.netloc != header or "@" in header:
            return False
        return name in (*_LOCAL_NAMES, *map(str.lower, allowed)) or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
