"""Tries `origin` for the repos that push to it or fetch from it, with the SSH agent that the service has."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from resolverd.config.repos import Repo, Setup
from resolverd.fixes.remote.origin import Origin
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.operations.doctor.finding import Finding, fail, ok, warn
from resolverd.operations.service.managers import Manager, is_installed
from resolverd.operations.service.variables import SSH_AGENT, uses_origin
from resolverd.util.gitdir import git_dir

_TIMEOUT = 15
_AT_ONCE = 4


def examine_origins(manager: Manager, setup: Setup, repos: Sequence[Repo]) -> Iterator[Finding]:
    if not (wanted := [repo for repo in repos if uses_origin(repo.settings) or _has_pr_playbook(repo)]):
        return
    ours = theirs = setup.variables.get(SSH_AGENT) or os.environ.get(SSH_AGENT, "")
    if SSH_AGENT not in setup.variables and is_installed(manager) and manager.is_active():
        theirs = manager.read().variables.get(SSH_AGENT) or manager.ssh_agent()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        findings = list(filter(None, pool.map(lambda repo: _examine(repo, ours, theirs), wanted)))
    yield from findings or [ok("origin", "it answers in each repo that needs it")]


def _examine(repo: Repo, our_agent: str, service_agent: str) -> Finding | None:
    if not (refusal := _refusal(repo, service_agent)):
        return None
    if our_agent != service_agent and not _refusal(repo, our_agent):
        message = f"{repo.path}: origin needs this shell's SSH agent, which the service lacks"
        remedy = f"give the agent a fixed socket and set {SSH_AGENT} in the env_file, or use HTTPS for origin"
        return fail("origin", message, remedy)
    # The machine may only be offline.
    return warn("origin", refusal, "see that git can reach origin there with no prompt")


def _refusal(repo: Repo, agent: str) -> str | None:
    if not (folder := git_dir(repo.path)):
        return None
    git = Git.at(repo.path, folder, threading.Event(), _TIMEOUT)
    try:
        origin = Origin(replace(git, env={**git.env, SSH_AGENT: agent}))
        if _pushes(repo):
            origin.try_push()
        else:
            origin.fetch("resolverd/trial")
    except GitError as error:
        return str(error)
    return None


def _pushes(repo: Repo) -> bool:
    agent = repo.settings.agent
    return repo.settings.land == "pr" or _has_pr_playbook(repo) or bool(agent and agent.push_unpushed)


def _has_pr_playbook(repo: Repo) -> bool:
    return any(playbook.land == "pr" for playbook in repo.playbooks)
