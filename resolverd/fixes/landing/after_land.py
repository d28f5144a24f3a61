"""Runs `after_land`, the steps that make new source take effect. Servers run from dist/, so by default the build."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from resolverd.config.repos import Repo
from resolverd.config.settings import Settings
from resolverd.errors import SandboxError
from resolverd.fixes.checks.discover import BUILD, repo_checks
from resolverd.fixes.checks.results import CheckSummary, is_no_worse, summarize
from resolverd.fixes.landing.live import LiveCheckout
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.util.process.run import Command
from resolverd.util.text import one_line

_INSTALLS = re.compile(
    r"\b(?:(?:p?npm|yarn|bun|poetry|pipenv|bundle|composer) +(?:ci|i|install|sync)|uv +sync|pip3? +(?:install|sync))\b"
    r"|\byarn *(?:$|[;&|]|--)"
)


@dataclass(frozen=True, slots=True)
class CheckFailure:
    why: str
    output: str


def rebuild(live: LiveCheckout, repo: Repo, known: Mapping[str, CheckSummary]) -> CheckFailure | None:
    """Returns the first step's failure that is not in `known`, the failures by command from before the fix."""
    configured = repo.settings.after_land
    shell = live.shell if configured and repo.settings.sandbox_allow.after_land else live.confined_shell
    if shell.confiner and (why := why_not_confinable(repo.settings)):
        raise SandboxError(why)
    for step in filter(None, [repo_checks(repo).get(BUILD)]) if configured is None else configured:
        # The user's own steps may restart a server, which is meant to stay.
        ran = shell.run("after_land", Command(step), repo.settings.check_timeout, leave_running=configured is not None)
        if not ran.passed and not _fails_as_known(known.get(str(Command(step))), summarize(ran)):
            return CheckFailure(with_hint(f"`{one_line(step, 100)}` {ran.how_ended}", ran), ran.digest)
    return None


def why_not_confinable(settings: Settings) -> str | None:
    """An install that cannot download may already have removed the user's packages."""
    allow = settings.sandbox_allow
    step = next(filter(_INSTALLS.search, settings.after_land or ()), None)
    if step is None or allow.network or allow.after_land:
        return None
    why = f"`after_land` would run `{one_line(step, 100)}` in the sandbox, where it cannot download"
    return f"{why}; set `sandbox_allow.after_land` or `sandbox_allow.network`"


def confinement_note(live: LiveCheckout, repo: Repo) -> str:
    """Says that the user's own steps were confined. One that starts a server then passes, and has no effect."""
    if not repo.settings.after_land or repo.settings.sandbox_allow.after_land or live.confined_shell is live.shell:
        return ""
    return "`after_land` ran in the sandbox, where it cannot restart a server; `sandbox_allow.after_land` lets it out."


def _fails_as_known(known: CheckSummary | None, now: CheckSummary) -> bool:
    if known is None or known.is_itemised:
        return is_no_worse(known, now)
    # A build may fail in a workspace for want of something that the checkout has, so a new kind of failure counts.
    return {*now.failures} <= {*known.failures} and {*now.unexplained} <= {*known.unexplained}
