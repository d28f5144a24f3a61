"""The variables that commands inherit. An allow-list keeps the secrets in resolverd's environment from them."""

import functools
import os
import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase

from resolverd.util.text import os_encodable

LOCALE = ("TZ", "LANG", "LANGUAGE", "LC_*")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy")
# Where version managers keep the tools that their shims on PATH run.
TOOL_HOMES = (
    *("NVM_DIR", "PYENV_ROOT", "VOLTA_HOME", "PNPM_HOME", "ASDF_DATA_DIR"),
    *("CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME"),
)
_ALLOWED = (
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "XDG_*",
    *LOCALE,
    *CERTIFICATES,
    *PROXIES,
    *TOOL_HOMES,
)

_from_file: dict[str, str] = {}


def use_env_file(variables: Mapping[str, str]) -> None:
    """Sets variables that override resolverd's own environment. The same allow-list applies to them."""
    _from_file.clear()
    _from_file.update(variables)
    inherited.cache_clear()


@functools.cache
def inherited(pass_env: tuple[str, ...]) -> Mapping[str, str]:
    patterns = (*_ALLOWED, *pass_env)
    passed = {
        name: value
        for name, value in {**os.environ, **_from_file}.items()
        if any(fnmatchcase(name, each) for each in patterns)
    }
    # Without the last two, git would prompt for a password, and take locks that block the user's own git.
    return {"PATH": os.defpath, **passed, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def as_variable(text: str) -> str:
    """Makes text fit for a variable: no NUL, no half of a surrogate pair, and under Linux's limit of 128 KiB."""
    return os_encodable(text.replace("\0", "")[:30_000].encode("utf-8", "replace").decode())


def own_python() -> dict[str, str]:
    """Returns the variable by which packaged playbooks run resolverd.recipes. It is not for users' playbooks."""
    return {"_RESOLVERD_PYTHON": sys.executable}
