"""The playbooks that have no file. Users can neither list, disable nor replace them."""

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


# Both skip validation, which would build a validator on every start.
# Reading the checkout from a child process is what macOS may deny a service, though not a terminal.
SMOKE_TEST = _SmokeTest.model_construct(
    name="smoke-test",
    match=Match.model_construct(message=rf"\A{SMOKE_MESSAGE}\Z"),
    run=("ls >/dev/null; git --version",),
    timeout=30,
)
# Checks whether a fix that was made for another report covers this one.
EARLIER_FIX = _EarlierFix.model_construct(name="earlier-fix")
