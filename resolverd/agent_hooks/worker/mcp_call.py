"""Reports an MCP tool's failure to the repo of its server."""

import os
import re
from pathlib import Path

from resolverd.agent_hooks.calls import FailedMcpCall
from resolverd.agent_hooks.memory import Memory
from resolverd.agent_hooks.worker import words
from resolverd.agent_hooks.worker.checkout import checkout_at
from resolverd.agent_hooks.worker.diagnose import known_answer
from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.recipes.context import RecipeContext
from resolverd.reporter.compose import compose
from resolverd.reporter.filing import write_report
from resolverd.reporter.infer import detect_target
from resolverd.reporter.lookup import find_nearby
from resolverd.reporter.models import Draft
from resolverd.reporter.settings import settings_for
from resolverd.reporter.siblings import repo_around, siblings_of, source_of
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.report import Status

# No fault of the server's: an unknown tool, bad arguments, or a call that the user stopped.
_WRONG_CALL = (
    r"error:? -3260[12]\b|^Input validation error|^Unknown tool|validation errors? for \w+Arguments"
    r"|^The user (?:rejected|has specified a rule)|^Tool execution aborted"
)


def report_mcp_call(call: FailedMcpCall, conversation: Memory) -> str:
    """Returns what to tell the agent."""
    source = source_of(Path(call.cwd))
    if re.search(_WRONG_CALL, call.error) or not (target := _repo_of_server(call, source)):
        return ""
    settings, checkout = settings_for(source, target), checkout_at(target)
    draft = Draft(message=call.error, trace=call.error if "\n" in call.error.strip() else "", command=call.tool)
    report = compose(draft, settings, cwd=Path(call.cwd), source=source, target=target)
    if target == source and (not checkout.repo.trusted or _has_changes(RecipeContext(target, report))):
        return ""
    entry = f"report {call.tool} {fingerprint(report, target)}"
    earlier = find_nearby(error_id, target) if (error_id := conversation.get(entry)) else None
    if earlier and earlier.report.status is not Status.RESOLVED:
        return ""
    write_report(report, target, settings)
    conversation.put(entry, report.error_id)
    return words.reported(report, checkout, known_answer(checkout, report))


def _repo_of_server(call: FailedMcpCall, source: Path) -> Path | None:
    """Unlike `report`, it never falls back on the current repo: most servers are somebody else's."""
    settings = settings_for(source, source)
    if not settings.auto_detect or re.match(r"mcp_+resolverd_", call.tool):
        return None
    configured = [each.path for each in Setup(load_config(None)).listings().values() if each.main is None]
    repos = {each.name: each for each in configured} | siblings_of(source)
    # By the tool's name alone: an error's text may name any repo.
    if found := detect_target(Draft(message="", command=call.tool), source, repos, settings.mcp_server_mapping):
        return repos.get(found[0])
    files = (Path(word) for word in reversed(call.server_command) if os.path.isabs(word) and os.path.isfile(word))
    own = (repo_around(file) for file in files if not re.search(r"/(?:node_modules|\.?venv)/", str(file)))
    return next((each for each in own if each in repos.values()), None)


def _has_changes(ctx: RecipeContext) -> bool:
    """Whether the agent may be at work on the very server that failed."""
    return bool(ctx.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no").stdout)
