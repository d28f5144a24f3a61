"""Where the server can be reached, and by which names it may be asked for."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

# None of these can be registered, so no stranger's page can come to bear one.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def reachable(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def url_of(host: str, port: int) -> str:
    host = reachable(host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def is_our_host(header: str, allowed: Collection[str]) -> bool:
    """A page whose own name was pointed at this machine would otherwise count as ours."""
    try:
        parts = urlsplit(f"//{header}")
        name = parts.hostname or ""
        if parts.netloc != header or "@" in header:
            return False
        return name in (*_LOCAL_NAMES, *map(str.lower, allowed)) or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
