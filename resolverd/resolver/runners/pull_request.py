"""`land: pr`: the fix goes on a branch of its own, on what is pushed, and the lookout opens a pull request for it."""

import contextlib
import re
import time
from collections.abc import Iterator

from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change
from resolverd.fixes.landing.branch import commit_on, entries_on
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.proof.prove import Proven
from resolverd.fixes.remote import pr_text
from resolverd.fixes.remote.origin import Origin
from resolverd.fixes.remote.pulls import Pull, Pulls, PullState, record_name
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.outcome import Proof, Reason
from resolverd.resolver.plan import PROPOSED
from resolverd.resolver.runners import judge
from resolverd.resolver.runners.base import Failed, Later
from resolverd.resolver.runners.fix_context import FixContext
from resolverd.resolver.runners.steps import sentences


class NoPullError(ResolverdError):
    """The fix can only stay here. The message follows "because"."""


def propose(shop: FixContext, fix: Fix, change: Change) -> Later:
    attempt, checkout = shop.attempt, shop.checkout
    attempt.job.release_checkout()
    try:
        origin = Origin(checkout.user_trees.git)
    except GitError:
        raise NoPullError("there is no remote called origin to open a pull request on") from None
    repository = _repository(shop, origin)
    base_branch, base = _base(shop, origin)
    try:
        tree = change.trees.git.text("rev-parse", f"{base}^{{tree}}")
        on_base = Change(change.trees, tree, change.trees.edited(tree, entries_on(tree, change)))
    except ConflictError:
        raise NoPullError("it edits lines that are not pushed yet, so no pull request can hold it") from None
    proof, how = _prove_on(shop, fix, change, on_base)
    title = pr_text.title(attempt.report.message)
    branch = f"resolverd/fix-{fingerprint(attempt.report, attempt.repo.path)[:12]}"
    commit = commit_on(base, on_base, checkout, f"{title}\n\nMade for resolverd's report {attempt.job.key}.\n")
    entry, is_steerable = attempt.job.ledger.history.of(attempt.job.key), attempt.playbook.fixer is not None
    error = attempt.log.scrub(attempt.report.message)
    pull = Pull(
        repo=str(attempt.repo.path),
        key=attempt.job.key,
        path=attempt.job.path,
        digest=attempt.job.digest,
        repository=repository,
        branch=branch,
        local_branch=_keep_locally(checkout.user_trees.git, branch, commit),
        base_branch=base_branch,
        base=base,
        commit=commit,
        title=title,
        body=pr_text.pull_body(
            error=error, cause=fix.summary, proof=proof, how=how, cost=fix.cost, is_steerable=is_steerable
        ),
        status=f"Proven as `{proof}` at {commit[:7]}, and awaiting review.",
        is_steerable=is_steerable,
        overrules=bool(entry and entry.retried),
    )
    Pulls(attempt.job.ledger.state).begin(record_name(attempt.repo.path, attempt.report), pull)
    shop.records.expect_merge(on_base.files)
    return _await_the_lookout(shop)


def amend(shop: FixContext, fix: Fix, change: Change) -> Later:
    """For a proven answer to a request: one more commit on the PR's branch."""
    attempt, git = shop.attempt, shop.checkout.user_trees.git
    tip = attempt.handle["tip"]
    step = Change(change.trees, tip, change.tree)
    said = pr_text.safe_block(fix.summary) if fix.summary else ""
    with _answering(shop) as pull:
        if pull and step.differences:
            pull.commit = commit_on(tip, step, shop.checkout, "Revise as asked in review\n")
            pull.local_branch = _keep_locally(git, pull.local_branch, pull.commit)
            pull.status = (
                f"Revised as asked, and proven as `{fix.proof}` at {pull.commit[:7]}. Cost: {fix.cost}.\n\n{said}"
            )
            shop.records.expect_merge(change.files)
        elif pull:
            pull.status = f"The last request led to no change. The fix is still proven.\n\n{said}"
    return _await_the_lookout(shop)


def turn_down(shop: FixContext, why: str, output: str) -> Later:
    """For a request that got no proven answer. The fix that awaits review is as good as it was."""
    with _answering(shop) as pull:
        if pull:
            told = pr_text.safe_block(shop.attempt.log.scrub(f"{why}\n{output}"))
            pull.status = f"The last request got no proven change, so the branch is as it was.\n\n{told}"
    return _await_the_lookout(shop)


def tell(shop: FixContext, fix: Fix) -> Failed:
    """The report's answer, from how its pull request stands."""
    attempt = shop.attempt
    with Pulls(attempt.job.ledger.state).editing(record_name(attempt.repo.path, attempt.report)) as pull:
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
        where += f": {attempt.log.scrub(pull.trouble)}" if pull.trouble else ""
    why = sentences(where, kept, fix.how, fix.summary and f"It said: {fix.summary}", fix.cost and f"Cost: {fix.cost}")
    return Failed(why, reason=Reason.AWAITING_REVIEW, final=True, proof=Proof(fix.proof))


def _await_the_lookout(shop: FixContext) -> Later:
    shop.attempt.remember(stage=PROPOSED, proposed_at=time.time())
    return Later(time.time(), "publishing the fix", at_once=True)


@contextlib.contextmanager
def _answering(shop: FixContext) -> Iterator[Pull | None]:
    """None if the request has its answer already, as when we were killed just after giving it."""
    attempt = shop.attempt
    with Pulls(attempt.job.ledger.state).editing(record_name(attempt.repo.path, attempt.report)) as pull:
        wanted = attempt.handle["request"]
        waiting = [each for each in pull.requests if each.id == wanted and not each.is_done] if pull else []
        yield pull if waiting else None
        for request in waiting:
            request.is_done = True


def _repository(shop: FixContext, origin: Origin) -> str:
    github = shop.settings.github
    if github.repository:
        return github.repository
    name = "/".join(origin.web_url.removesuffix("/").removesuffix(".git").split("/")[-2:])
    is_elsewhere = "api_url" not in github.model_fields_set and "github" not in origin.host
    if is_elsewhere or not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise NoPullError("origin does not look like a GitHub repository; set github.repository or github.api_url")
    return name


def _base(shop: FixContext, origin: Origin) -> tuple[str, str]:
    """The last commit that the checkout and origin share: nothing unpushed is under it, and nobody else's code."""
    try:
        pushed = origin.fetch_user_branch()
    except GitError as error:
        if not (last_seen := origin.last_fetched_branch()):
            raise NoPullError(
                shop.attempt.log.scrub(f"no pushed branch was found for a pull request: {error}")
            ) from None
        pushed = last_seen
    if not (base := origin.merge_base(pushed.commit, "HEAD")):
        raise NoPullError(f"the checkout shares no commit with origin/{pushed.branch}")
    return pushed.branch, base


def _prove_on(shop: FixContext, fix: Fix, change: Change, on_base: Change) -> tuple[str, str]:
    if all(map(shop.checkout.is_report, change.trees.diff(on_base.snapshot, change.snapshot))):
        return fix.proof, fix.how
    with shop.bench() as bench:
        judged = judge.judge(shop, bench, on_base, bench.run_at(on_base.snapshot, "on what is pushed"))
    if not isinstance(judged, Proven):
        raise NoPullError(f"without your unpushed work it cannot be proven, so it has no pull request ({judged.why})")
    return judged.proof, judged.how


def _keep_locally(git: Git, name: str, commit: str) -> str:
    """A branch is only ever moved forward, and not while it is checked out. Otherwise the commit gets another."""
    checked_out = git.text("worktree", "list", "--porcelain").splitlines()
    for candidate in (name, f"{name}-{commit[:7]}"):
        ref = f"refs/heads/{candidate}"
        there = git.resolve(ref)
        is_behind = there is None or not git.text("rev-list", "-1", f"{commit}..{there}")
        if there == commit or (is_behind and f"branch {ref}" not in checked_out):
            git("update-ref", ref, commit, there or "")
            break
    return candidate
