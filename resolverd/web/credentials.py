"""The token, and what is derived from it for a browser: a session cookie, a form key and a link token."""

import contextlib
import hmac
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from resolverd import redact
from resolverd.errors import UsageError, explain
from resolverd.util.files import create_atomically
from resolverd.util.text import decode

_LINK_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Credentials:
    _token: str = field(repr=False)

    @classmethod
    def load(cls, file: Path) -> Self:
        """Read the token file, and first create it if there is none."""
        try:
            if not file.exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    create_atomically(file, f"{secrets.token_urlsafe(32)}\n".encode())
            token = decode(file.read_bytes()).strip()
        except OSError as error:
            raise UsageError(explain(error, file)) from None
        if not token or not token.isascii() or len(token.split()) > 1:
            raise UsageError(f"{file}: must hold one token of plain characters; remove it, and one will be made")
        # A shorter one would be scrubbed out of ordinary words.
        redact.add_known_secrets([token] if len(token) >= 8 else [])
        return cls(token)

    @property
    def session_cookie(self) -> str:
        # Not the token itself, since a browser sends its cookies to every port of a host.
        return self._sign("session")

    @property
    def form_key(self) -> str:
        return self._sign("form")

    def link_token(self) -> str:
        """A token that expires, since a link lingers in the browser's history and shows in the list of processes."""
        expiry = int(time.time()) + _LINK_SECONDS
        return f"{expiry}.{self._sign(f'ticket {expiry}')}"

    def is_token(self, given: str) -> bool:
        return is_same_secret(given, self._token)

    def is_link_token(self, given: str) -> bool:
        expiry, _, signature = given.partition(".")
        return is_same_secret(signature, self._sign(f"ticket {expiry}")) and time.time() < int(expiry)

    def _sign(self, what: str) -> str:
        return hmac.new(self._token.encode(), what.encode("utf-8", "replace"), "sha256").hexdigest()


def is_same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), wanted.encode())
