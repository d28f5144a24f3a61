"""The playbooks that have no file. Users cannot list them, and can disable or replace only the checkup."""

from resolverd.config.playbook import Match, Playbook, RunnerName

SMOKE_MESSAGE = "resolverd doctor: a smoke test, which needs no fix"


class _SmokeTest(Playbook):
    @property
    def is_self_test(self) -> bool:
        return True


class _EarlierFix(Playbook):
    @property
    def runner(self) -> RunnerName:
        return "earlier-fix"


class _Checkup(Playbook):
    @property
    def runner(self) -> RunnerName:
        return "checkup"


# All skip validation, which would build a validator on every start.
# Reading the checkout from a child process is what macOS may deny a service, though not a terminal.
SMOKE_TEST = _SmokeTest.model_construct(
    name="smoke-test",
    match=Match.model_construct(message=rf"\A{SMOKE_MESSAGE}\Z"),
    run=("ls >/dev/null; git --version",),
    timeout=30,
)
# Checks whether a fix that was made for another report covers this one.
EARLIER_FIX = _EarlierFix.model_construct(name="earlier-fix")
# Examines the checkout, for every report that the recipes leave, and before any fixer.
CHECKUP = _Checkup.model_construct(name="checkup", timeout=1200)
