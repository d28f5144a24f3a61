"""Chooses the proxy and the CA certificates for our own requests.

httpx would do so from `os.environ` alone, which lacks the env_file's variables.
"""

import functools
import ssl
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from resolverd.errors import ResolverdError

if TYPE_CHECKING:
    from httpx import Client, Response

PROXY_REMEDY = "check HTTPS_PROXY and ALL_PROXY, which take a URL such as http://HOST:PORT or socks5://HOST:PORT"
CA_REMEDY = "SSL_CERT_FILE must name a PEM file with the CA's certificate"


class NetworkSettingsError(ResolverdError):
    """A variable names a proxy or a CA file that cannot be used. Its value is not quoted: it may hold a password."""


def request(method: str, url: str, variables: Mapping[str, str], *, may_use_proxy: bool, **options: Any) -> "Response":
    """Sends one request with httpx's `options`. Raises httpx's errors, or NetworkSettingsError."""
    import httpx

    proxy = proxy_for(url, variables) if may_use_proxy else None
    tls = variables if urlsplit(url).scheme == "https" else {}
    client = _client(proxy, tls.get("SSL_CERT_FILE") or None, tls.get("SSL_CERT_DIR") or None)
    try:
        return client.request(method, url, **options)
    except httpx.ConnectError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise httpx.ConnectError(f"{error}; {CA_REMEDY}") from None
        if proxy:
            raise httpx.ProxyError(f"through the proxy: {error}") from None
        raise
    except Exception as error:
        # httpx lets this one through.
        if type(error).__module__.startswith("socksio"):
            raise httpx.ProxyError("the proxy does not answer as SOCKS5") from None
        raise


def proxy_for(url: str, variables: Mapping[str, str]) -> str | None:
    parts = urlsplit(url)
    # As in curl, the name in lower case wins.
    named = {
        kind: value.strip()
        for kind in ("http", "https", "all", "no")
        if (value := variables.get(f"{kind}_proxy") or variables.get(f"{kind.upper()}_PROXY"))
    }
    # With no variable set, this gives macOS's system settings.
    proxies = named or urllib.request.getproxies()
    is_exempt = urllib.request.proxy_bypass_environment(parts.netloc, proxies)  # type: ignore[attr-defined]
    if is_exempt or "*" in map(str.strip, proxies.get("no", "").split(",")):
        return None
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return with_known_scheme(proxy) if proxy else None


def with_known_scheme(proxy: str) -> str:
    """Spells out a bare HOST:PORT, and the socks:// that GNOME exports, which the libraries refuse."""
    scheme, found, rest = proxy.partition("://")
    return f"http://{proxy}" if not found else f"socks5h://{rest}" if scheme == "socks" else proxy


@functools.cache
def _client(proxy: str | None, ca_file: str | None, ca_folder: str | None) -> "Client":
    import httpx

    try:
        trusted = (
            ssl.create_default_context(cafile=ca_file, capath=ca_folder)
            if ca_file or ca_folder
            else httpx.create_ssl_context(trust_env=False)
        )
    except OSError as error:
        raise NetworkSettingsError(f"{ca_file or ca_folder}: {error.strerror}", CA_REMEDY) from None
    try:
        return httpx.Client(
            proxy=httpx.Proxy(proxy, ssl_context=trusted if proxy.startswith("https:") else None) if proxy else None,
            verify=trusted,
            trust_env=False,
            # A kept connection that the server has closed would make a request look lost.
            limits=httpx.Limits(max_keepalive_connections=0),
        )
    except (ValueError, httpx.InvalidURL):
        raise NetworkSettingsError("the proxy's URL cannot be used", PROXY_REMEDY) from None
    except ImportError:
        raise NetworkSettingsError("a SOCKS proxy needs the package socksio", "install resolverd again") from None
