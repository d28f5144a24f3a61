"""A Cursor Cloud Agent's rounds. Each is a request for the poller, and the report holds no worker until it is over."""

import contextlib
import time
import uuid
from dataclasses import replace

from resolverd import log
from resolverd.config.settings import AgentSettings
from resolverd.errors import ResolverdError
from resolverd.fixes.agents.brief import cloud_terms, first_brief, second_brief
from resolverd.fixes.agents.local import read_summary
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.guard.rules import shows_secret
from resolverd.fixes.landing.branch import entries_on
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudRuns, CloudStatus
from resolverd.fixes.remote.origin import Origin, RemoteBranch
from resolverd.fixes.request import MOST_ROUNDS, FixRequest, Round, RunRound, Task
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.fix_stage import InCloud, advanced
from resolverd.reports.outcome import Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Failed
from resolverd.resolver.runners.code_change.budget import PaidFixer
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.resolver.runners.code_change.maker import Maker, Start
from resolverd.resolver.runners.steps import sentences
from resolverd.util.process.run import StoppedError
from resolverd.util.text import plural

_FETCH_TRIES = 4
_UNDER_WAY = Round(later="a cloud agent has it")


class CloudError(Exception):
    """The attempt has failed with no change to judge."""

    def __init__(self, result: Failed) -> None:
        self.result = result


class CloudMaker(Maker):
    is_elsewhere = True

    def __init__(self, attempt: Attempt, paid: PaidFixer) -> None:
        self._attempt, self._paid = attempt, paid

    def rounds(self, context: FixContext, start: Start) -> tuple[FixRequest, RunRound]:
        cloud = CloudFixer(self._attempt, self._paid, context.checkout, start.branch)
        return replace(start.request, first_round=cloud.round_reached), cloud.run_round


class CloudFixer:
    def __init__(self, attempt: Attempt, paid: PaidFixer, checkout: Checkout, branch: RemoteBranch | None) -> None:
        """`branch` is that of a pull request to revise."""
        assert isinstance(paid.fixer.settings, AgentSettings)
        self._attempt, self._paid, self._settings = attempt, paid, paid.fixer.settings
        self._checkout, self._branch, self._runs = checkout, branch, CloudRuns(attempt.ledger.state)
        self._agent_id = attempt.progress.stage.agent
        self._request = self._runs.requests.get(self._agent_id) if self._agent_id else None
        self._last_round = _UNDER_WAY

    @property
    def round_reached(self) -> int:
        return len(self._request.prompts) if self._request else 1

    def run_round(self, task: Task) -> Round:
        request = self._request
        if request is None:
            # A run that our key stopped showing us is paid for, so it is looked for before another is started.
            paid_for = self._runs.locked_out(self._attempt.key)
            return self._send(paid_for) if paid_for else self._launch(task)
        if task.rejected:
            prompt = second_brief(task, None) + cloud_terms(has_unseen_work=False)
            return self._ask(request, prompt) or self._last_round
        if status := self._runs.final_status(request):
            self._last_round = self._read(request, status, task)
        return self._last_round

    def _launch(self, task: Task) -> Round:
        attempt, settings, origin = self._attempt, self._settings, Origin(self._checkout.trees.git)
        # With an id in the claim and no request, state_dir was lost. The same id finds the run, if there is one.
        agent_id = self._agent_id or f"bc-{uuid.uuid4()}"
        base_branch = f"resolverd/base-{agent_id[-12:]}"
        try:
            start, caveat = self._starting_point(origin, task.tree, base_branch)
        except GitError as error:
            why = attempt.log.scrub(f"the cloud sees only what is pushed, and {error}")
            raise CloudError(Failed(why, reason=Reason.UNAVAILABLE)) from None
        request = CloudRequest(
            agent_id=agent_id,
            key=attempt.key,
            repo=str(attempt.repo.path),
            folder=str(attempt.repo.report_folder),
            path=attempt.report_path,
            digest=attempt.report.digest,
            api_url=settings.api_url,
            poll_interval=settings.poll_interval,
            repository=attempt.log.scrub(settings.repository or origin.address.web_url),
            ref=start.branch,
            base=start.commit,
            owns_ref=start.branch == base_branch,
            model=settings.model,
            prompts=[],
            turn=0,
            asked_at=0,
            timeout=self._paid.timeout,
            run=None,
            caveat=caveat,
        )
        if sent := self._ask(request, first_brief(task, settings.brief) + cloud_terms(has_unseen_work=bool(caveat))):
            return sent
        raise CloudError(Failed(self._paid.why_no_run(), reason=Reason.UNAVAILABLE, paused=True))

    def _starting_point(self, origin: Origin, tree: str, base_branch: str) -> tuple[RemoteBranch, str]:
        """Returns the branch that the agent starts from, and what the notes should say that it lacks."""
        trees, pushed = self._checkout.trees, self._branch or origin.fetch_user_branch()
        unseen = [path for path in trees.diff(pushed.commit, tree) if not self._checkout.is_report(path)]
        if not unseen:
            return pushed, ""
        caveat = f"The cloud started from origin/{pushed.branch}, and did not see your unpushed or uncommitted work. "
        caveat += f"These differ here: {name_some(unseen, 5)}."
        if not self._settings.push_unpushed:
            return pushed, caveat
        if shows_secret(trees.patch(pushed.commit, tree).decode("utf-8", "replace"), self._attempt.log.secrets):
            return pushed, f"{caveat} They hold a secret, so they were not pushed."
        if not (commit := origin.fetch(base_branch)):
            commit = trees.commit(tree, pushed.commit, "Snapshot of the working tree")
            origin.push(commit, base_branch)
        return RemoteBranch(base_branch, commit), ""

    def _ask(self, request: CloudRequest, prompt: str) -> Round | None:
        """Starts a round. Returns None if the day's runs are used up."""
        # An id with no request was counted when it was chosen.
        is_counted = bool(self._agent_id and not request.prompts)
        run = None if is_counted else self._paid.start_run()
        if run is None and not is_counted:
            return None
        self._attempt.log.note(f"--- round {len(request.prompts) + 1}, to {request.agent_id} on {request.ref}")
        return self._send(replace(request, prompts=[*request.prompts, prompt], run=run))

    def _send(self, request: CloudRequest) -> Round:
        # The claim names the agent before anything is sent, so that no successor could launch another.
        self._attempt.save(stage=advanced(self._attempt.progress.stage, InCloud, agent=request.agent_id, launched=True))
        self._attempt.say(f"a cloud agent has it, round {len(request.prompts)} of up to {MOST_ROUNDS}")
        self._runs.requests.put(request.agent_id, replace(request, turn=request.turn + 1, asked_at=time.time()))
        return _UNDER_WAY

    def _read(self, request: CloudRequest, status: CloudStatus, task: Task) -> Round:
        """Returns the round that has just ended in the cloud, with its change."""
        scrub, snapshot = self._attempt.log.scrub, task.request.snapshot
        self._attempt.log.note(
            f"--- {request.agent_id} {status.url}: {status.trouble or status.status}\n{status.result}"
        )
        if request.run and not status.run_id and not status.sends:
            self._paid.budget.refund(request.run)
        charges = self._runs.charges_of(request.agent_id)
        if request.run and status.run_id in charges:
            self._paid.budget.record_cost(request.run, charges[status.run_id])
        done, cost, caveat = self._describe(status), _cost(charges, len(request.prompts)), request.caveat
        # A branch may be slow to show on origin, which is worth a wait only if the agent should have made one.
        is_expected = not (done.is_no_bug or done.needs_person or done.trouble or done.unavailable)
        try:
            tree = self._fetch_with_retries(request, status.branch, task.tree, is_expected) if status.branch else None
        except GitError as error:
            why = scrub(f"its branch, {status.branch}, could not be fetched: {error}")
            raise CloudError(Failed(sentences(why, done.summary and f"It said: {done.summary}"))) from None
        except ConflictError:
            why = f"its change, on origin/{status.branch}, conflicts with the checkout as it is"
            raise CloudError(Failed(sentences(why, caveat, f"Cost: {cost}"))) from None
        if tree is None and status.branch and is_expected:
            absent = f"Origin has no branch {status.branch}: nothing was pushed, or `repository` is not origin."
            caveat = f"{caveat} {scrub(absent)}".strip()
        failed = bool(done.trouble) and tree in (None, snapshot)
        return replace(done, tree=tree or snapshot, failed=failed, cost=cost if status.may_exist else "", caveat=caveat)

    def _describe(self, status: CloudStatus) -> Round:
        scrub = self._attempt.log.scrub
        if status.obstacle == "set-up":
            raise CloudError(Failed(scrub(status.trouble), reason=Reason.UNAVAILABLE))
        if status.obstacle:
            why = self._paid.pause(status.obstacle, status.trouble)
            if status.is_locked_out or not status.branch:
                raise CloudError(Failed(why, reason=Reason.UNAVAILABLE, paused=True))
            return Round(unavailable=why)
        self._paid.budget.mark_working(self._paid.fixer.allowance)
        trouble = status.trouble and scrub(f"the cloud agent: {status.trouble} {status.url}").strip()
        return replace(read_summary(self._attempt.shell.clip(status.result)), trouble=trouble)

    def _fetch(self, request: CloudRequest, branch: str, tree: str) -> str | None:
        """Returns `tree` with the changes that the agent made on its branch, or None if origin has no such branch."""
        trees, origin = self._checkout.trees, Origin(self._checkout.trees.git)
        if branch == request.ref:
            log.warning("cloud-wrote-to-branch", branch=branch, effect="look at what it pushed")
            raise ResolverdError(
                f"the cloud agent says that it pushed to {branch}, which it was told not to; check that"
            )
        if not (tip := origin.fetch(branch)):
            return None
        # The branch may have moved between our looking and the agent's cloning.
        base = origin.merge_base(tip, origin.fetch(request.ref) or request.base)
        return trees.edited(tree, entries_on(tree, Change(trees, base if base and base != tip else request.base, tip)))

    def _fetch_with_retries(self, request: CloudRequest, branch: str, tree: str, is_expected: bool) -> str | None:
        for tries in range(1, _FETCH_TRIES):
            with contextlib.suppress(GitError):
                if (changed := self._fetch(request, branch, tree)) or not is_expected or tries > 1:
                    return changed
            again_at = time.monotonic() + min(request.poll_interval * 2**tries, 30)
            while time.monotonic() < again_at:
                if self._attempt.shell.stop.is_set():
                    raise StoppedError
                time.sleep(0.05)
        return self._fetch(request, branch, tree)


def _cost(charges: dict[str, float], rounds: int) -> str:
    usd, counted = sum(charges.values()), plural(rounds, "round")
    if not charges:
        return f"{counted}; Cursor reports no price"
    # Use that the plan includes is charged as nothing, and a charge can be entered late.
    return f"${usd:.2f}, in {counted}" if usd >= 0.005 else f"{counted}; Cursor has charged nothing for it so far"
