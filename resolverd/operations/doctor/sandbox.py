"""Tries the sandbox, for the repos that ask for one."""

import os
from collections.abc import Iterator, Sequence

from resolverd.config.repos import Repo
from resolverd.config.settings import Settings
from resolverd.errors import SandboxError
from resolverd.fixes.agents.fixer import is_set_up
from resolverd.fixes.landing.after_land import why_not_confinable
from resolverd.fixes.sandbox.choose import working_wrapper
from resolverd.fixes.sandbox.sandbox_runtime import SandboxRuntime
from resolverd.operations.doctor.finding import Finding, from_error, ok, warn


def examine_sandbox(defaults: Settings, repos: Sequence[Repo]) -> Iterator[Finding]:
    every = [repo.settings for repo in repos] or [defaults]
    modes = {settings.sandbox for settings in every}
    if modes == {"off"}:
        if any(is_set_up(repo, "hook") or is_set_up(repo, "agent") for repo in repos):
            yield ok("sandbox", "off, so fixers and their code run unconfined; `sandbox: auto` confines them")
        return
    try:
        wrapper = working_wrapper()
    except SandboxError as error:
        is_required = "required" in modes
        effect = "no code fix can be made where it is required" if is_required else "fixers and checks run unconfined"
        yield from_error("sandbox", f"{effect}, since {error}", "fail" if is_required else "warn")
        return
    if isinstance(wrapper, SandboxRuntime):
        untried = f"{wrapper.name} starts, but resolverd's use of it has not been run on macOS, only on Linux"
        yield warn("sandbox", untried, "try your checks in it with `resolverd doctor --checks`")
    else:
        yield ok("sandbox", f"{wrapper.name} works")
    for settings in every:
        if settings.sandbox != "off" and (why := why_not_confinable(settings)):
            yield from_error("sandbox", why)
        allows = [each.sandbox_allow for each in (settings, settings.fix_feature_bug, settings.agent) if each]
        for path in (path for allow in allows for path in (*allow.read, *allow.write) if not os.path.exists(path)):
            yield warn("sandbox", f"`sandbox_allow` names {path}, which does not exist", "make it, or correct the path")
