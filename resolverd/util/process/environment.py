"""The variables that commands inherit. It is an allow-list, so that a key in our environment is not theirs."""

import functools
import os
import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase

from resolverd.util.text import os_encodable

ALLOWED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", "XDG_*"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    # Where version managers keep the tools that their shims on PATH stand for.
    *("NVM_DIR", "PYENV_ROOT", "VOLTA_HOME", "PNPM_HOME", "ASDF_DATA_DIR", "CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME"),
)

_from_file: dict[str, str] = {}


def use_env_file(variables: Mapping[str, str]) -> None:
    """They count as our own environment, over it, and are subject to the same allow-list."""
    _from_file.clear()
    _from_file.update(variables)
    inherited.cache_clear()


@functools.cache
def inherited(pass_env: tuple[str, ...]) -> Mapping[str, str]:
    patterns = (*ALLOWED, *pass_env)
    passed = {
        name: value
        for name, value in {**os.environ, **_from_file}.items()
        if any(fnmatchcase(name, each) for each in patterns)
    }
    # Without the last two, git would prompt for a password, and take locks that block the user's own git.
    return {"PATH": os.defpath, **passed, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def as_variable(text: str) -> str:
    """A variable cannot hold a NUL or half a surrogate pair, and Linux refuses one over 128 KiB."""
    return os_encodable(text.replace("\0", "")[:30_000].encode("utf-8", "replace").decode())


def own_python() -> dict[str, str]:
    """How packaged playbooks reach their helpers in resolverd.recipes. Not offered to users' playbooks."""
    return {"_RESOLVERD_PYTHON": sys.executable}
