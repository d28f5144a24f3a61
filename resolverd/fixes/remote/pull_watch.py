"""Brings one pull request into line with its record: pushes it, opens it, reads requests and posts the status."""

import copy
import dataclasses
import math
import threading
import time

from resolverd import log
from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.landing.authorship import are_all_ours, commit_for_user
from resolverd.fixes.remote.api import ApiError
from resolverd.fixes.remote.github import Github, Item, find_token, login_of
from resolverd.fixes.remote.origin import POLLER_GIT_TIMEOUT, Origin
from resolverd.fixes.remote.pr_comments import PullComments
from resolverd.fixes.remote.pr_text import ACCESS_IS_HIDDEN
from resolverd.fixes.remote.pulls import Pull, Pulls, PullState
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.redact import redact
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.outcome import Reason
from resolverd.reports.report import short_hash
from resolverd.state.rate_limit import RateLimit
from resolverd.util.gitdir import git_dir
from resolverd.util.text import one_line

_FIRST_RETRY, _LONGEST_RETRY = 5, 300
# `once` stays for so many rate limits, if each ends within so many seconds.
_BRIEF_TRIES, _BRIEF_HOLD = 3, 10


class PullWatch:
    def __init__(self, state: StateDir, name: str, pull: Pull, repo: Repo, stop: threading.Event) -> None:
        self._pulls, self._name, self._pull, self._repo, self._stop = Pulls(state), name, pull, repo, stop
        self._saved = copy.deepcopy(pull)
        self._rate_limit = RateLimit(state, repo.settings.github.api_url)

    def due(self, now: float) -> float:
        """Returns the time of the next poll."""
        pull = self._pull
        if pull.is_over:
            return math.inf
        can_post = pull.state == PullState.OPEN and not pull.failures
        if pull.tried != pull.commit or (can_post and pull.posted != short_hash(self._status(is_followed=True))):
            return now
        if self.is_briefly_held(now):
            return max(pull.held_until, min(pull.polled_at, now) + 1)
        backoff = min(_FIRST_RETRY * 2 ** min(pull.failures - 1, 10), _LONGEST_RETRY)
        gap = backoff if pull.failures else self._repo.settings.github.poll_interval
        return max(min(pull.polled_at, now) + gap, self._rate_limit.free_at(now) if pull.held_until else 0)

    def is_briefly_held(self, now: float) -> bool:
        pull = self._pull
        return not pull.is_over and 0 < pull.held_until <= now + _BRIEF_HOLD and pull.failures <= _BRIEF_TRIES

    def poll(self) -> None:
        pull = self._pull
        pull.held_until = 0
        try:
            self._sync()
        except (ApiError, ResolverdError, OSError, LookupError, TypeError, ValueError) as error:
            if isinstance(error, ApiError) and error.hold is not None:
                pull.held_until = time.time() + (self._rate_limit.next_guess() if error.is_hold_guessed else error.hold)
                self._rate_limit.hold(pull.held_until)
            is_expected = isinstance(error, ApiError | ResolverdError | OSError)
            trouble = one_line(redact(str(error) if is_expected else f"GitHub's answer made no sense: {error!r}"), 500)
            if not pull.failures:
                log.warning("pull-request-delayed", repo=pull.repo, branch=pull.branch, cause=trouble)
            pull.trouble, pull.failures = trouble, pull.failures + 1
        else:
            pull.trouble, pull.failures = "", 0
        pull.tried, pull.polled_at = pull.commit, time.time()
        self._save()
        if pull.is_dropped:
            self._pulls.forget_if_dropped(self._name)

    def _sync(self) -> None:
        pull, git_folder = self._pull, git_dir(self._repo.path)
        if git_folder is None:
            raise GitError(f"{self._repo.path}: no longer a git repo")
        git, is_followed = Git.at(self._repo.path, git_folder, self._stop, POLLER_GIT_TIMEOUT), self._is_followed()
        if pull.state == PullState.MERGED:
            merge = pull.merge_commit
            pull.has_arrived = bool(merge) and Origin(git).merge_base(merge, "HEAD") == merge
        if pull.state == PullState.MERGED or not (is_followed or pull.number):
            pull.is_dropped = not is_followed
            return
        if self._rate_limit.is_held(now := time.time()):
            raise ApiError(429, "GitHub's rate limit has been reached", hold=self._rate_limit.free_at(now) - now)
        api_url = self._repo.settings.github.api_url
        github = Github(api_url, find_token(api_url, self._stop), pull.repository)
        self._look_up(github)
        if pull.state == PullState.OPEN and is_followed:
            self._publish(github, git)
        if pull.state == PullState.OPEN:
            comments = PullComments(github, pull, self._save)
            if is_followed:
                comments.read_requests()
                comments.acknowledge()
            comments.post_status(self._status(is_followed))
            pull.is_dropped = not is_followed
        self._rate_limit.forget_guess()
        if github.spent_until:
            self._rate_limit.hold(github.spent_until)

    def _look_up(self, github: Github) -> None:
        pull = self._pull
        if pull.number:
            if changed := github.pull_if_changed(pull.number, pull.pages):
                self._update_from(changed)
            return
        earlier = github.pulls_from(pull.branch)
        if opened := [each for each in earlier if each["state"] == "open"]:
            self._update_from(opened[0])
        elif earlier and not _was_merged(earlier[0]) and not pull.overrules:
            self._update_from(earlier[0])

    def _publish(self, github: Github, git: Git) -> None:
        pull = self._pull
        if pull.pushed != pull.commit:
            pull.has_diverged = not _push(git, pull)
            pull.pushed = pull.commit
        if not pull.number:
            opened = github.open_pull(title=pull.title, body=pull.body, head=pull.branch, base=pull.base_branch)
            self._update_from(opened)
            self._save()
            log.info("pull-request-opened", repo=pull.repo, url=pull.url)

    def _update_from(self, item: Item) -> None:
        pull = self._pull
        pull.number, pull.author = int(item["number"]), login_of(item)
        pull.url = one_line(str(item.get("html_url") or f"#{pull.number}"))
        unmerged = PullState.OPEN if item["state"] == "open" else PullState.REFUSED
        pull.state = PullState.MERGED if _was_merged(item) else unmerged
        commit = str(item.get("merge_commit_sha") or "")
        pull.merge_commit = commit if commit.isalnum() else ""

    def _status(self, is_followed: bool) -> str:
        pull = self._pull
        if not is_followed:
            return "Its report has ended on the machine where resolverd runs, so comments here are no longer read."
        lines = [pull.status]
        if pull.has_diverged:
            lines.append(
                "Others have pushed to this branch, so that fix is not on it. It is on resolverd's local branch."
            )
        if pull.is_access_hidden:
            lines.append(ACCESS_IS_HIDDEN)
        if request := pull.next_request:
            lines.append(f"A round is queued or under way for `{request.user}`.")
        return "\n\n".join(lines)

    def _is_followed(self) -> bool:
        """Whether the report is still open, or awaits this review."""
        if not (folder := open_folder(self._repo.report_folder, self._repo.path)):
            return False
        with folder:
            filed = read_if_report(folder, self._pull.path)
        report = filed.report if filed and filed.report.digest == self._pull.digest else None
        return report is not None and (not report.status.finished or report.reason == Reason.AWAITING_REVIEW)

    def _save(self) -> None:
        """Stores only the fields that we changed, since a runner may have written the record meanwhile."""
        with self._pulls.editing(self._name) as stored:
            if stored is None or (stored.key, stored.body) != (self._pull.key, self._pull.body):
                return
            done = {each.id for each in stored.requests if each.is_done}
            for request in self._pull.requests:
                request.is_done = request.is_done or request.id in done
            for name in (each.name for each in dataclasses.fields(Pull)):
                if getattr(self._pull, name) != getattr(self._saved, name):
                    setattr(stored, name, copy.deepcopy(getattr(self._pull, name)))
        self._saved = copy.deepcopy(self._pull)


def _push(git: Git, pull: Pull) -> bool:
    """Pushes the fix. Returns False, without pushing, if that would bury a person's commits on an open PR."""
    origin = Origin(git)
    there, commit = origin.fetch(pull.branch), pull.commit
    shared = origin.merge_base(there, commit) if there else None
    if there and (shared == commit or git.resolve(f"{there}^{{tree}}") == git.resolve(f"{commit}^{{tree}}")):
        return True
    if there and shared != there:
        if pull.number and not are_all_ours(git, f"{commit}..{there}"):
            return False
        # An earlier try is still there. Ours goes on top, so that no push is ever forced.
        commit = commit_for_user(git, f"{commit}^{{tree}}", [there, pull.base], pull.title)
    origin.push(commit, pull.branch)
    return True


def _was_merged(item: Item) -> bool:
    return bool(item.get("merged_at") or item.get("merged"))
