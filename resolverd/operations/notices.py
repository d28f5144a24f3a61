"""What holds resolverd up, in words with the remedy: the warnings of `status` and of the page."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from resolverd.config.repos import Setup
from resolverd.operations.find import distinct_names
from resolverd.operations.status import status
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import plural


def notices(setup: Setup, ledger: Ledger) -> list[str]:
    """Reads no report, so it leaves out the files that cannot be read, which `ReportIndex.rows` names."""
    facts = status(setup, ledger, with_reports=False)
    return list(notices_in(facts, distinct_names(repo["path"] for repo in facts["repos"])))


def notices_in(facts: Mapping[str, Any], names: Mapping[str, str], *, with_times: bool = True) -> Iterator[str]:
    """`facts` are those of `status`, and `names` has the name of each path."""
    yield from facts["problems"]
    if facts["paused"]:
        yield "All work is paused, and reports wait: resolverd resume"
    for each in facts["unavailable"]:
        yield f"The {each['fixer']} is unavailable: {each['why' if with_times else 'cause']}."
    if (notifications := facts["notifications"])["error"]:
        yield f"{plural(notifications['unsent'], 'notification')} unsent: {notifications['error']}"
    states = {repo["path"]: repo["state"] for repo in facts["repos"]}
    for repo in facts["repos"]:
        name, path = names[repo["path"]], shlex.quote(repo["path"])
        # What a worktree shares with its repo is said once, of the repo.
        state = None if repo["state"] == states.get(repo["worktree_of"]) else repo["state"]
        if state == "untrusted":
            yield f"{name} is untrusted, so nothing runs there: resolverd trust {path}"
        elif state == "paused" and not facts["paused"]:
            yield f"{name} is paused, and its reports wait: resolverd resume {path}"
        elif state == "unwatched":
            yield f"Nothing watches {name}: add it to `repos` in the config."
        elif state == "watched" and facts["daemon_running"] and not repo["has_daemon"] and not facts["timer"]:
            yield f"Nothing watches {name}, since the daemon was started for other repos: resolverd run {path}"
        elif state == "disabled":
            yield f"{name} has error_debugging turned off in its foundation-config.yaml."
        yield from repo["problems"]
