"""`land: pr`: commits the fix on a branch of its own, and records a pull request for the poller to open."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from resolverd.config.settings import GithubSettings
from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change
from resolverd.fixes.landing.branch import commit_on, entries_on
from resolverd.fixes.landing.commit_text import commit_message
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.make_fix import judge
from resolverd.fixes.proof.verdict import Proven
from resolverd.fixes.remote import pr_text
from resolverd.fixes.remote.address import GITHUB, Address
from resolverd.fixes.remote.origin import Origin, RemoteBranch
from resolverd.fixes.remote.pulls import Pull, PullState, ReviewRequest, record_name
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.outcome import Reason
from resolverd.resolver.results import Failed
from resolverd.resolver.runners.code_change.context import FixContext, final_failure
from resolverd.resolver.runners.steps import sentences


class NoPullError(ResolverdError):
    """The fix cannot have a pull request. The message follows "because"."""


@dataclass(frozen=True, slots=True)
class Revision:
    """A reviewer's request, and the pull request's branch as it is now."""

    request: ReviewRequest
    branch: RemoteBranch
    base_tree: str
    tip_tree: str


def propose(context: FixContext, fix: Fix, change: Change, report_path: str, *, was_retried: bool) -> None:
    """Commits the fix on what is pushed, and records a pull request for it. Raises NoPullError."""
    repo, report, key, git = context.repo.path, context.report, context.store.key, context.checkout.user_trees.git
    # A pull request is named after a fingerprint, which two faults can share.
    other = context.pulls.of(repo, report)
    if other and other.key != key and not (was_retried or other.is_dropped or other.state == PullState.MERGED):
        raise NoPullError(f"the branch {other.branch} is taken by the fix for a like error")
    try:
        origin = Origin(git)
    except GitError:
        raise NoPullError("there is no remote called origin to open a pull request on") from None
    repository = repository_for(context.repo.settings.github, origin.address)
    base_branch, base = _base(context, origin)
    try:
        tree = change.trees.git.text("rev-parse", f"{base}^{{tree}}")
        on_base = Change(change.trees, tree, change.trees.edited(tree, entries_on(tree, change)))
    except ConflictError:
        raise NoPullError("it edits lines that are not pushed yet, so no pull request can hold it") from None
    proof, how = _prove_on(context, fix, change, on_base)
    title, branch = pr_text.title(report.message), f"resolverd/fix-{fingerprint(report, repo)[:12]}"
    commit = commit_on(
        base, on_base, context.checkout, commit_message(title, context.shell.log.scrub(fix.summary), key)
    )
    error, is_steerable = context.shell.log.scrub(report.message), context.playbook.fixer is not None
    pull = Pull(
        repo=str(repo),
        key=key,
        path=report_path,
        digest=report.digest,
        repository=repository,
        branch=branch,
        local_branch=_keep_locally(git, branch, commit),
        base_branch=base_branch,
        base=base,
        commit=commit,
        title=title,
        body=pr_text.pull_body(
            error=error,
            cause=fix.summary,
            proof=proof,
            how=how,
            doubts=fix.doubts,
            cost=fix.cost,
            is_steerable=is_steerable,
        ),
        status=f"Proven as `{proof}` at {commit[:7]}, and awaiting review.",
        is_steerable=is_steerable,
        overrules=was_retried,
    )
    context.pulls.begin(record_name(repo, report), pull)
    context.store.expect_merge(on_base.files)


def fetch_revision(context: FixContext, request_id: str) -> Revision:
    git, pull = context.checkout.user_trees.git, context.pulls.of(context.repo.path, context.report)
    origin = Origin(git)
    request = next((each for each in pull.requests if each.id == request_id), None) if pull else None
    if not pull or not request or not (tip := origin.fetch(pull.branch)):
        raise ResolverdError("the pull request's branch is gone")
    # People may have pushed to the branch, or merged its base into it.
    base = origin.merge_base(tip, origin.fetch(pull.base_branch) or pull.base) or pull.base
    base_tree, tip_tree = (git.text("rev-parse", f"{commit}^{{tree}}") for commit in (base, tip))
    return Revision(request, RemoteBranch(pull.branch, tip), base_tree, tip_tree)


def amend(context: FixContext, fix: Fix, change: Change, request_id: str, tip: str) -> None:
    """Answers a reviewer's request with one more commit on the pull request's branch."""
    step, told = Change(change.trees, tip, change.tree), sentences(fix.summary, _doubted(fix))
    said = pr_text.safe_block(told) if told else ""
    with _answering(context, request_id) as pull:
        if pull and step.differences:
            pull.commit = commit_on(tip, step, context.checkout, "Revise as asked in review\n")
            pull.local_branch = _keep_locally(context.checkout.user_trees.git, pull.local_branch, pull.commit)
            pull.status = (
                f"Revised as asked, and proven as `{fix.proof}` at {pull.commit[:7]}. Cost: {fix.cost}.\n\n{said}"
            )
            context.store.expect_merge(change.files)
        elif pull:
            pull.status = f"The last request led to no change. The fix is still proven.\n\n{said}"


def turn_down(context: FixContext, request_id: str, why: str, output: str) -> None:
    """Answers a reviewer's request that got no proven change. The fix that awaits review is as good as it was."""
    with _answering(context, request_id) as pull:
        if pull:
            told = pr_text.safe_block(context.shell.log.scrub(f"{why}\n{output}"))
            pull.status = f"The last request got no proven change, so the branch is as it was.\n\n{told}"


def describe(context: FixContext, fix: Fix) -> Failed:
    """Returns the attempt's result from how its pull request stands."""
    with context.pulls.editing(record_name(context.repo.path, context.report)) as pull:
        if pull is None:
            raise ResolverdError("the record of its pull request is lost; look for a branch resolverd/fix-*")
        pull.told = pull.state_summary
    kept = f"The fix is on the local branch {pull.local_branch}."
    if pull.state == PullState.REFUSED:
        why = f"its pull request was closed unmerged: {pull.url}. This error is not tried again, except on `retry`"
        return Failed(sentences(why, kept), reason=Reason.CANCELLED, final=True)
    if pull.state == PullState.MERGED:
        where = f"its pull request is merged: {pull.url}. Pull {pull.base_branch} into the checkout"
    elif pull.number and pull.pushed == pull.commit:
        where = f"the fix is proven, and awaits review in {pull.url}"
        where += ". Others have pushed to its branch, so ours is not on it" if pull.has_diverged else ""
    else:
        where = "the fix is proven, but is not in a pull request yet. That is tried again by itself"
        where += f": {context.shell.log.scrub(pull.trouble)}" if pull.trouble else ""
    return final_failure(fix, sentences(where, _doubted(fix), kept, fix.how), reason=Reason.AWAITING_REVIEW)


def _doubted(fix: Fix) -> str:
    return f"Look closely, because {'; and '.join(fix.doubts)}" if fix.doubts else ""


@contextlib.contextmanager
def _answering(context: FixContext, request_id: str) -> Iterator[Pull | None]:
    """Yields the pull request and then marks the request done. None if it is done already, as after a kill."""
    with context.pulls.editing(record_name(context.repo.path, context.report)) as pull:
        waiting = [each for each in pull.requests if each.id == request_id and not each.is_done] if pull else []
        yield pull if waiting else None
        for request in waiting:
            request.is_done = True


def repository_for(github: GithubSettings, origin: Address) -> str:
    """Returns owner/name. A repo that lives elsewhere is never described to github.com, unless both keys say so."""
    is_public_api = urlsplit(github.api_url).hostname == f"api.{GITHUB}"
    is_meant = github.repository and (not origin.host or "api_url" in github.model_fields_set)
    if is_public_api and origin.host != GITHUB and not is_meant:
        raise NoPullError(
            f"origin is not on {GITHUB}; set github.api_url, which for Enterprise Server is "
            f"https://{origin.host or 'HOST'}/api/v3, and github.repository if origin's URL does not end with it"
        )
    name = github.repository or "/".join(origin.path.removesuffix("/").removesuffix(".git").split("/")[-2:])
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise NoPullError("origin does not look like a GitHub repository; set github.repository")
    return name


def _base(context: FixContext, origin: Origin) -> tuple[str, str]:
    """Returns the base branch, and its last commit that the checkout has: nothing unpushed lies under that."""
    try:
        pushed = origin.fetch_user_branch()
    except GitError as error:
        if not (last_seen := origin.last_fetched_branch()):
            raise NoPullError(
                context.shell.log.scrub(f"no pushed branch was found for a pull request: {error}")
            ) from None
        pushed = last_seen
    if not (base := origin.merge_base(pushed.commit, "HEAD")):
        raise NoPullError(f"the checkout shares no commit with origin/{pushed.branch}")
    return pushed.branch, base


def _prove_on(context: FixContext, fix: Fix, change: Change, on_base: Change) -> tuple[str, str]:
    if all(map(context.checkout.is_report, change.trees.diff(on_base.snapshot, change.snapshot))):
        return fix.proof, fix.how
    with context.open_runner() as runner:
        before = runner.run_at(on_base.snapshot, "on what is pushed")
        judged = judge(context.request_on(on_base.snapshot), runner, context.checkout, on_base, before)
    if not isinstance(judged, Proven):
        raise NoPullError(f"without your unpushed work it cannot be proven, so it has no pull request ({judged.why})")
    return judged.proof, judged.how


def _keep_locally(git: Git, name: str, commit: str) -> str:
    """Points a local branch at the commit, and returns its name. None is moved backwards, or while checked out."""
    checked_out = git.text("worktree", "list", "--porcelain").splitlines()
    for candidate in (name, f"{name}-{commit[:7]}"):
        ref = f"refs/heads/{candidate}"
        there = git.resolve(ref)
        is_behind = there is None or not git.text("rev-list", "-1", f"{commit}..{there}")
        if there == commit or (is_behind and f"branch {ref}" not in checked_out):
            git("update-ref", ref, commit, there or "")
            break
    return candidate
