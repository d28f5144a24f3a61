"""Each party is killed at each step. Nothing is paid for twice, and no finished fix is lost."""

import json
import signal

import pytest
from support.shop import BROKEN, CHECK, MEND, MENDED, make_shop, report_test_failure, source
from support.team import eventually
from support.world import is_running, words_in

pytestmark = pytest.mark.slow
STEPS = ("baseline", "fixer", "proof")


class Scene:
    """One report, with a worker that is held at one step until the gate opens."""

    def __init__(self, world, team, step):
        self.world, self.team, self.held = world, team, world.root / "held"
        hold = f"echo $$ >> {self.held}; {world.await_gate}"
        is_mended = "grep -q 'price \\* count' till.py"
        before = {"baseline": hold, "proof": f"if {is_mended}; then {hold}; fi"}.get(step, ":")
        self.shop = team.share(make_shop(world))
        self.keys = {
            "checks": {"test": f"{before}; {CHECK}"},
            "fix_feature_bug": f"{world.note_run}; {hold if step == 'fixer' else ':'}; {MEND}",
        }
        self.machine = team.machine("one", self.shop, **self.keys)
        self.worker, self.report, self.daemon = team.start(self.machine), report_test_failure(self.shop), world.daemon()
        eventually(lambda: words_in(self.held))

    def finish(self):
        self.world.gate.touch()
        eventually(lambda: self.report.status in ("resolved", "failed"))

    def assert_fixed_once(self):
        self.finish()
        assert self.report.status == "resolved", self.report.notes
        assert (source(self.shop), len(self.world.runs)) == (MENDED, 1)
        assert self.world.json("status")["spend"]["hook"]["runs"] == 1


@pytest.mark.parametrize("step", STEPS)
def test_the_daemon_is_killed(world, team, step):
    scene = Scene(world, team, step)
    scene.daemon.kill()
    if step == "proof":
        world.gate.touch()
        eventually(lambda: scene.worker.events("job-ended"))
    world.daemon()
    scene.assert_fixed_once()


def test_home_loses_its_state_and_sends_the_same_job_again(world, team):
    scene = Scene(world, team, "fixer")
    scene.daemon.kill()
    world.gate.touch()
    eventually(lambda: scene.worker.events("job-ended"))
    world.state.rename(world.root / "lost")
    world.daemon()
    scene.finish()
    assert (scene.report.status, len(world.runs)) == ("resolved", 1), scene.report.notes


@pytest.mark.parametrize("ending", ["kill", "stop"])
@pytest.mark.parametrize("step", STEPS)
def test_the_worker_is_restarted(world, team, step, ending):
    # Home has a hook too, with which it could pay again.
    world.config(fix_feature_bug=f"{world.note_run}; {MEND}", agent={"command": world.note_run})
    scene = Scene(world, team, step)
    (orphan,) = words_in(scene.held)
    getattr(scene.worker, ending)()
    team.start(scene.machine)
    eventually(lambda: not is_running(orphan))
    if step != "fixer":
        scene.assert_fixed_once()
        return
    scene.finish()
    assert (scene.report.block["reason"], len(world.runs), source(scene.shop)) == ("unavailable", 1, BROKEN)
    assert "the worker one was stopped" in scene.report.notes


@pytest.mark.parametrize("step", ["baseline", "fixer"])
def test_the_only_worker_dies_for_good(world, team, step):
    world.config(fix_feature_bug=f"{world.note_run}; {MEND}")
    scene = Scene(world, team, step)
    scene.worker.kill()
    # A wait this short from the start could run out while the worker is alive.
    scene.daemon.kill()
    (file,) = world.state.glob("remote/*.job.json")
    job = json.loads(file.read_text())
    file.write_text(json.dumps(job | {"temporal": job["temporal"] | {"wait": 1}}))
    world.daemon()
    scene.finish()
    assert (scene.report.status, len(world.runs)) == ("resolved" if step == "baseline" else "failed", 1)


def test_a_frozen_worker_that_wakes_does_not_pay_for_what_another_has_made(world, team):
    scene = Scene(world, team, "baseline")
    scene.worker.process.send_signal(signal.SIGSTOP)
    try:
        team.worker("two", scene.shop, **scene.keys)
        eventually(lambda: len(words_in(scene.held)) >= 2)
        world.gate.touch()
    finally:
        scene.worker.process.send_signal(signal.SIGCONT)
    eventually(lambda: scene.worker.events("job-ended"))
    scene.assert_fixed_once()
    assert "worker two" in scene.report.notes


@pytest.mark.parametrize("step", STEPS)
def test_the_server_is_killed(world, team_with_own_server, step):
    (server := team_with_own_server.server).start()
    world.config(fix_feature_bug=f"{world.note_run}; {MEND}")
    scene = Scene(world, team_with_own_server, step)
    server.kill()
    eventually(lambda: "does not answer" in scene.report.notes)
    world.gate.touch()
    if step != "baseline":
        eventually(lambda: scene.worker.events("job-ended"))
    # The finished fix is then on the worker's disk alone.
    if step == "proof":
        scene.worker.kill()
    server.start()
    if step == "proof":
        team_with_own_server.start(scene.machine)
    scene.assert_fixed_once()
    assert len(eventually(server.workflows)) == 1
