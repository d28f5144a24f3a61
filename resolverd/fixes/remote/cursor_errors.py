"""What each of Cursor's errors means for a cloud run: try again, pause the agent, or give up."""

import re

from resolverd.config.settings import CLOUD_KEY
from resolverd.fixes.remote.api import BAD_SETTINGS, ApiError
from resolverd.fixes.remote.cloud_runs import CloudStatus

# For an error that may pass, though its status says otherwise.
_TRIES = 3
_REPO_ACCESS_CODES = ("integration_not_connected", "repository_access")
# These two come as 400 validation_error, so only their words tell them from a request that is wrong.
_CANNOT_SEE_REPO = re.compile(r"(?i)failed to (?:verify existence of|determine repository default branch)")
_TOO_MANY_AGENTS = re.compile(r"(?i)reached the limit for your current plan")
_ACCOUNT_REMEDIES = {
    "plan_required": "the Cursor account needs a plan that has Cloud Agents",
    "role_forbidden": "ask the Cursor team's admin for a role that may use Cloud Agents",
    "feature_unavailable": "have Cloud Agents turned on for the Cursor account",
    "service_account_required": f"{CLOUD_KEY} must be a service account's key",
}


def record_error(status: CloudStatus, error: ApiError) -> None:
    status.failures, status.last_error = status.failures + 1, str(error)
    if error.code == "usage_limit_exceeded" or error.status == 402 or _TOO_MANY_AGENTS.search(str(error)):
        status.end(str(error), "quota")
    elif error.code in _REPO_ACCESS_CODES:
        status.end(f"{error}; give Cursor access to the repository", "set-up")
    elif error.code == BAD_SETTINGS and not status.may_exist:
        status.end(str(error), "network")
    elif error.is_transient:
        return
    elif _CANNOT_SEE_REPO.search(str(error)):
        # We have just fetched the branch. Cursor says this now and then, and always if it has no access.
        if status.failures > _TRIES:
            status.end(f"{error}; give Cursor access to the repository, or correct `repository`", "set-up")
    elif error.status == 401:
        status.end(f"{error}; check {CLOUD_KEY}", "login")
    elif error.status == 403:
        remedy = _ACCOUNT_REMEDIES.get(error.code, f"check that the account of {CLOUD_KEY} may use Cloud Agents")
        status.end(f"{error}; {remedy}", "account")
    # A run that has just been made may not be visible yet.
    elif not (error.status == 404 and status.may_exist and status.failures < _TRIES):
        status.end(f"Cursor refused: {error}")
