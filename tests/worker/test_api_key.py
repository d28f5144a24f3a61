"""The development server checks no key, so a front on loopback does."""

import contextlib
import shutil
import subprocess

import pytest
from support.shop import MEND, make_shop, report_test_failure
from support.team import eventually
from support.world import PROJECT, need

pytestmark = pytest.mark.slow
KEY, OTHER_KEY = "made-up-api-key-1234", "made-up-api-key-5678"
# gRPC's status, and the method that needs no key. The SDK reports a refusal to connect in another way than a later one.
ON_CONNECTING, AFTER_CONNECTING = ("16", "none"), ("7", "GetSystemInfo")


@contextlib.contextmanager
def key_front(world, team, refusal):
    """Puts the front between the team and its server. It accepts the key in the file that is yielded."""
    need(node := shutil.which("node"), "node")
    (accepted := world.root / "accepted-key").write_text(KEY)
    command = [node, PROJECT / "tests/support/key_front.js", team.server.address, accepted, *refusal]
    with subprocess.Popen(command, env=world.env, stdout=subprocess.PIPE) as front:
        try:
            team.temporal |= {"address": f"127.0.0.1:{int(front.stdout.readline())}", "tls": False}
            world.config(temporal=team.temporal)
            yield accepted
        finally:
            team.stop_all()
            front.kill()


def give_key(world, key):
    (staged := world.root / "env").write_text(f"TEMPORAL_API_KEY={key}\n")
    staged.chmod(0o600)
    staged.replace(world.config_file.with_name("env"))


@pytest.mark.parametrize("refusal", [ON_CONNECTING, AFTER_CONNECTING])
@pytest.mark.parametrize(
    ("key", "says"), [("", "put TEMPORAL_API_KEY in the env_file"), (OTHER_KEY, "refuses TEMPORAL_API_KEY")]
)
def test_a_wrong_or_missing_key_is_named_and_not_waited_out(world, team, refusal, key, says):
    team.temporal["wait"] = 3600
    shop = team.share(make_shop(world))
    with key_front(world, team, refusal):
        machine = team.machine("one", shop, fix_feature_bug=MEND)
        for each in (world, machine):
            give_key(each, key)
        report = report_test_failure(shop)
        world.once()
        told = [report.notes, world.cli("doctor", code=1).stdout, machine.cli("worker", code=1).stderr]
    assert report.block["reason"] == "unavailable"
    for each in told:
        assert says in each
        assert not any(noise in each for noise in (OTHER_KEY, "MetadataMap", '"started"'))


def test_the_key_is_sent_and_one_that_is_replaced_meanwhile_loses_no_fix(world, team):
    shop = team.share(make_shop(world))
    with key_front(world, team, ON_CONNECTING) as accepted:
        # It goes round the front, so that only home is locked out.
        direct = team.temporal | {"address": team.server.address}
        team.worker("one", shop, temporal=direct, fix_feature_bug=f"{world.note_run}; {world.await_gate}; {MEND}")
        give_key(world, KEY)
        report = report_test_failure(shop)
        world.daemon()
        eventually(lambda: world.runs)
        accepted.write_text(OTHER_KEY)
        eventually(lambda: "refuses TEMPORAL_API_KEY" in report.notes)
        give_key(world, OTHER_KEY)
        eventually(lambda: "on the worker one, making a fix" in report.notes)
        world.gate.touch()
        eventually(lambda: report.status in ("resolved", "failed"))
    assert (report.status, len(world.runs)) == ("resolved", 1), report.notes


def test_a_worker_sends_its_key(world, team):
    shop = team.share(make_shop(world))
    with key_front(world, team, ON_CONNECTING):
        machine = team.machine("one", shop, fix_feature_bug=MEND)
        for each in (world, machine):
            give_key(each, KEY)
        team.start(machine)
        report = report_test_failure(shop)
        world.once()
    assert report.status == "resolved", report.notes


@pytest.mark.parametrize(("key", "says"), [(KEY, "does not speak TLS"), (f"{KEY}\N{HORIZONTAL ELLIPSIS}", "copy it")])
def test_a_key_that_cannot_be_sent_is_explained(world, team, key, says):
    give_key(world, key)
    assert says in world.cli("doctor", code=1).stdout


def test_a_worker_does_not_start_in_a_namespace_that_is_not_there(world, team):
    machine = team.machine("one", make_shop(world), fix_feature_bug=MEND, temporal=team.temporal | {"namespace": "no"})
    (line,) = machine.cli("worker", code=1).stderr.splitlines()
    assert line.endswith("refuses (Namespace no is not found.); check `temporal` in the config")
