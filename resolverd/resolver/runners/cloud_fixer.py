"""A code change by a Cursor Cloud Agent. Between the errand and its news, the report holds no worker."""

import contextlib
import dataclasses
import time
import uuid

from resolverd import log
from resolverd.config.settings import AgentSettings
from resolverd.errors import ResolverdError
from resolverd.fixes.agents.fixer import Fixer
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.checks.run import CheckRunner, Results
from resolverd.fixes.guard.rules import shows_secret
from resolverd.fixes.landing.branch import entries_on
from resolverd.fixes.proof.prove import Proven, Rejected
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudRuns, CloudStatus
from resolverd.fixes.remote.origin import Origin
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.outcome import Reason
from resolverd.resolver.runners import judge
from resolverd.resolver.runners.base import Failed, Later, Result
from resolverd.resolver.runners.brief import cloud_terms, first_brief, second_brief
from resolverd.resolver.runners.fix_context import FixBase, FixContext
from resolverd.resolver.runners.local_fixer import Round, pause, what_it_says
from resolverd.resolver.runners.steps import sentences
from resolverd.util.process.run import StoppedError
from resolverd.util.text import plural

_ROUNDS = 2
_FETCH_TRIES = 4


class Cloud:
    def __init__(self, shop: FixContext, fixer: Fixer, ground: FixBase, bench: CheckRunner, before: Results) -> None:
        assert isinstance(fixer.settings, AgentSettings)
        self._shop, self._fixer, self._settings, self._attempt = shop, fixer, fixer.settings, shop.attempt
        self._ground, self._bench, self._before = ground, bench, before
        self._errands, self._budget = CloudRuns(shop.attempt.job.ledger.state), shop.attempt.job.ledger.budget

    def work(self) -> Result:
        errand = self._errands.requests.get(self._attempt.handle.get("agent") or "none")
        if errand is None:
            return self._take_up_again() or self._launch()
        seen = self._errands.final_status(errand)
        return self._judge(errand, seen) if seen else _away()

    def _take_up_again(self) -> Later | None:
        """A run that our key stopped showing us is paid for, so it is looked for before another is started."""
        errand = self._errands.locked_out(self._attempt.job.key)
        return self._send(errand) if errand else None

    def _launch(self) -> Result:
        attempt, settings, origin = self._attempt, self._settings, Origin(self._shop.checkout.trees.git)
        # With an id in hand and no errand, state_dir was lost. The same id finds the run, if there is one.
        agent_id = attempt.handle.get("agent") or f"bc-{uuid.uuid4()}"
        try:
            ref, base, caveat = self._starting_point(origin, agent_id)
        except GitError as error:
            return Failed(
                attempt.log.scrub(f"the cloud sees only what is pushed, and {error}"), reason=Reason.UNAVAILABLE
            )
        brief = first_brief(attempt, settings.brief, self._bench.workspace.path, self._before, self._ground)
        errand = CloudRequest(
            agent_id=agent_id,
            key=attempt.job.key,
            repo=str(attempt.repo.path),
            folder=str(attempt.repo.report_folder),
            path=attempt.job.path,
            digest=attempt.job.digest,
            api_url=settings.api_url,
            poll_interval=settings.poll_interval,
            repository=attempt.log.scrub(settings.repository or origin.web_url),
            ref=ref,
            base=base,
            owns_ref=ref == _base_branch(agent_id),
            model=settings.model,
            prompts=[],
            turn=0,
            asked_at=0,
            timeout=attempt.playbook.timeout if "timeout" in attempt.playbook.model_fields_set else settings.timeout,
            run=None,
            caveat=caveat,
        )
        return self._ask(errand, brief + cloud_terms(has_unseen_work=bool(caveat))) or self._out_of_budget()

    def _starting_point(self, origin: Origin, agent_id: str) -> tuple[str, str, str]:
        """The branch, its commit, and what the notes should say of it."""
        checkout, snapshot = self._shop.checkout, self._ground.start
        pushed = self._ground.pull or origin.fetch_user_branch()
        unseen = [path for path in checkout.trees.diff(pushed.commit, snapshot) if not checkout.is_report(path)]
        if not unseen:
            return pushed.branch, pushed.commit, ""
        caveat = f"The cloud started from origin/{pushed.branch}, and did not see your unpushed or uncommitted work. "
        caveat += f"These differ here: {name_some(unseen, 5)}."
        if not self._settings.push_unpushed:
            return pushed.branch, pushed.commit, caveat
        patch = checkout.trees.patch(pushed.commit, snapshot).decode("utf-8", "replace")
        if shows_secret(patch, self._attempt.log.secrets):
            return pushed.branch, pushed.commit, f"{caveat} They hold a secret, so they were not pushed."
        branch = _base_branch(agent_id)
        if not (commit := origin.fetch(branch)):
            commit = checkout.trees.commit(snapshot, pushed.commit, "Snapshot of the working tree")
            origin.push(commit, branch)
        return branch, commit, ""

    def _ask(self, errand: CloudRequest, prompt: str) -> Later | None:
        """None if the day's runs are used up."""
        allowance, now, run = self._fixer.allowance, time.time(), None
        # An id with no errand was counted when it was chosen.
        if errand.prompts or not self._attempt.handle.get("agent"):
            run = None if self._budget.obstacle(allowance, now) else self._budget.start_run(allowance, errand.key, now)
            if run is None:
                return None
        self._attempt.log.note(f"--- round {len(errand.prompts) + 1}, to {errand.agent_id} on {errand.ref}")
        return self._send(dataclasses.replace(errand, prompts=[*errand.prompts, prompt], run=run))

    def _send(self, errand: CloudRequest) -> Later:
        # The claim names the agent before anything is sent, so that no successor could launch another.
        self._attempt.remember(agent=errand.agent_id, launched=True)
        self._shop.say(f"a cloud agent has it, round {len(errand.prompts)} of up to {_ROUNDS}")
        self._errands.requests.put(
            errand.agent_id, dataclasses.replace(errand, turn=errand.turn + 1, asked_at=time.time())
        )
        return _away()

    def _judge(self, errand: CloudRequest, seen: CloudStatus) -> Result:
        attempt, shop = self._attempt, self._shop
        attempt.log.note(f"--- {errand.agent_id} {seen.url}: {seen.trouble or seen.status}\n{seen.result}")
        if errand.run and not seen.run_id and not seen.sends:
            self._budget.refund(errand.run)
        done, cost = self._round(seen), f"{plural(len(errand.prompts), 'round')}; Cursor reports no price"
        change = Change(shop.checkout.trees, self._ground.snapshot, self._ground.snapshot)
        if seen.obstacle == "set-up" or seen.is_locked_out or (seen.obstacle and not seen.branch):
            return Failed(done.unavailable, reason=Reason.UNAVAILABLE, paused=seen.obstacle != "set-up")
        try:
            change = self._fetch_patiently(errand, seen) if seen.branch else change
        except GitError as error:
            return Failed(attempt.log.scrub(f"its branch, {seen.branch}, could not be fetched: {error}"))
        except ConflictError:
            why = f"its change, on origin/{seen.branch}, conflicts with the checkout as it is"
            return Failed(sentences(why, errand.caveat, f"Cost: {cost}"))
        rejected = None
        if not judge.has_given_up(done, change) and (change.differences or not done.trouble):
            shop.say("proving the fix")
            judged = judge.judge(shop, self._bench, change, self._before)
            if isinstance(judged, Proven):
                done = dataclasses.replace(done, summary=sentences(done.summary, errand.caveat))
                return judge.hand_over(shop, change, judged, done, cost, sorted(self._bench.changed_by_checks))
            rejected = judged
            if later := self._another_round(errand, rejected, done):
                return later
        failed = judge.failure(shop, change, done, rejected, cost if seen.may_exist else "")
        return dataclasses.replace(failed, why=sentences(failed.why, errand.caveat))

    def _round(self, seen: CloudStatus) -> Round:
        scrub = self._attempt.log.scrub
        if seen.obstacle == "set-up":
            return Round(unavailable=scrub(seen.trouble))
        if seen.obstacle:
            return Round(unavailable=pause(self._attempt, self._fixer, seen.obstacle, seen.trouble))
        self._budget.mark_working(self._fixer.allowance)
        said = what_it_says(self._attempt.shell.clip(seen.result))
        return dataclasses.replace(
            said, trouble=seen.trouble and scrub(f"the cloud agent: {seen.trouble} {seen.url}").strip()
        )

    def _another_round(self, errand: CloudRequest, rejected: Rejected, done: Round) -> Later | None:
        if len(errand.prompts) >= _ROUNDS or not judge.is_worth_another_round(self._shop, rejected, done):
            return None
        brief = second_brief(self._attempt, rejected, self._bench.workspace.path, None)
        return self._ask(errand, brief + cloud_terms(has_unseen_work=False))

    def _fetch(self, errand: CloudRequest, seen: CloudStatus) -> Change:
        """What the agent changed on its branch, made to the ground as it is now."""
        trees, ground = self._shop.checkout.trees, self._ground
        origin = Origin(trees.git)
        if seen.branch == errand.ref:
            log.warning("cloud-wrote-to-branch", repo=errand.repo, branch=errand.ref, effect="look at what it pushed")
            raise ResolverdError(
                f"the cloud agent says that it pushed to {errand.ref}, which it was told not to; check that"
            )
        if not (tip := origin.fetch(seen.branch)):
            raise GitError(f"origin has no branch {seen.branch}; is `repository` this repo's origin?")
        # The branch may have moved between our looking and the agent's cloning.
        base = origin.merge_base(tip, origin.fetch(errand.ref) or errand.base)
        made = Change(trees, base if base and base != tip else errand.base, tip)
        return Change(trees, ground.snapshot, trees.edited(ground.start, entries_on(ground.start, made)))

    def _fetch_patiently(self, errand: CloudRequest, seen: CloudStatus) -> Change:
        for tries in range(1, _FETCH_TRIES):
            with contextlib.suppress(GitError):
                return self._fetch(errand, seen)
            again_at = time.monotonic() + min(errand.poll_interval * 2**tries, 30)
            while time.monotonic() < again_at:
                if self._attempt.job.stop.is_set():
                    raise StoppedError
                time.sleep(0.05)
        return self._fetch(errand, seen)

    def _out_of_budget(self) -> Failed:
        why = self._budget.obstacle(self._fixer.allowance, time.time()) or "it has used its runs for the day"
        return Failed(why, reason=Reason.UNAVAILABLE, paused=True)


def _base_branch(agent_id: str) -> str:
    return f"resolverd/base-{agent_id[-12:]}"


def _away() -> Later:
    return Later(time.time(), "a cloud agent has it", at_once=True)
