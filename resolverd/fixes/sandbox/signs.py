"""Tells from a failure's output whether the sandbox may be its cause."""

import re

from resolverd.shell import CommandResult

_REFUSED = re.compile(
    r"(?i)connection ?(?:refused|error)|(?:not|n't|unable to|failed to) (?:connect|download|fetch)|network (?:is|was) "
    r"|resolve host|name resolution|name or service|dns error|offline mode|fetch failed|read-only file system"
    r"|permission denied|not permitted|resource busy|cross-device|no such file|not found|does not exist"
    r"|can(?:not|'t) (?:open|find|create)|no module named"
    r"|\b(?:ECONNREFUSED|EAI_AGAIN|ENOTFOUND|ENETUNREACH|EROFS|EACCES|EPERM|ENOENT)\b"
)


def sounds_refused(text: str) -> bool:
    """Whether a hidden file or a closed network would explain it."""
    return bool(_REFUSED.search(text))


def may_be_refused(run: CommandResult) -> bool:
    return run.seen_at is not None and not run.passed and (run.code is None or sounds_refused(run.output))


def with_hint(why: str, run: CommandResult, key: str = "sandbox_allow") -> str:
    return f"{why} (in the sandbox, where `{key}` can open what it needs)" if may_be_refused(run) else why
