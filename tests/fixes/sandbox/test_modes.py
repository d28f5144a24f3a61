"""What happens where there is no sandbox, or where it is in a check's way."""

import shutil

import pytest
from support.sandbox import Listener
from support.shop import BROKEN, CHECK, MEND, MENDED, NOTICES, make_shop, report_test_failure, source

APPARMOR = ("loopback: Failed RTM_NEWADDR: Operation not permitted", "setting up uid map: Permission denied")


def refusing(world, words):
    world.tool("bwrap", f"echo 'bwrap: {words}' >&2; exit 1")


def doctor(world, *flags, code=0):
    return [
        each
        for each in world.json("doctor", *flags, code=code)["findings"]
        if "sandbox" in str(each.values()).replace(str(world.root), "")
    ]


@pytest.mark.parametrize("words", APPARMOR)
def test_required_fails_as_unavailable_with_the_remedy(world, words):
    shop = make_shop(world)
    refusing(world, words)
    world.config(fix_feature_bug=f"{world.note_run}; {MEND}", agent={"command": world.note_run})
    report = report_test_failure(shop)
    world.once()
    assert report.block["reason"] == "unavailable"
    assert "bwrap-userns-restrict" in report.notes
    assert (world.runs, source(shop)) == ([], BROKEN)
    (finding,) = doctor(world, code=1)
    assert finding["level"] == "fail"
    assert "AppArmor" in finding["remedy"]


@pytest.mark.slow
def test_auto_goes_on_without_one_and_says_so_once(world):
    shops = [make_shop(world, name=name) for name in ("one", "two")]
    refusing(world, "No permissions to create new namespace")
    world.config(sandbox="auto", fix_feature_bug=MEND)
    reports = [report_test_failure(shop) for shop in shops]
    assert world.once().stderr.count("no-sandbox") == 1
    assert [each.status for each in reports] == ["resolved"] * 2
    assert world.json("show", reports[0].id)["attempts"][-1]["sandbox"] == "none"
    assert [each["level"] for each in doctor(world)] == ["warn"]


def test_a_sandbox_that_does_not_start_is_no_failing_check(world):
    shop = make_shop(world, sandbox="auto", allow_reproduce=[CHECK])
    shop.commit({"till.py": MENDED})
    # It fails once, for the first check, which would then seem to fail before the change and pass after it.
    once = f'case "$*" in *unittest*) mkdir {world.root}/failed 2>/dev/null && set -- --bind /absent /x "$@";; esac'
    world.tool("bwrap", f'{once}\nexec {shutil.which("bwrap")} "$@"')
    world.config(fix_feature_bug="echo '# Mended.' >> till.py")
    report = report_test_failure(shop, reproduce=CHECK.split())
    world.once()
    assert report.block["reason"] == "unavailable", report.notes
    assert "did not start" in report.notes
    assert source(shop) == MENDED


def test_a_fix_does_not_land_unconfined_once_the_sandbox_is_gone(world):
    shop = make_shop(world, after_land=["echo rebuilding"])
    world.tool("bwrap", f'case "$*" in *rebuilding*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"')
    world.config(fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert (report.block["reason"], source(shop)) == ("unavailable", BROKEN)
    assert ".patch" in report.notes


@pytest.mark.slow
def test_a_check_that_needs_the_hosts_network_costs_no_run_and_names_the_key(world):
    with Listener() as database:
        check = f'python -c "import socket; socket.create_connection({database.address})" && {CHECK}'
        shop = make_shop(world, checks={"test": check})
        world.config(fix_feature_bug=f"echo HOOK-$((1+1)); {MEND}")
        report = report_test_failure(shop)
        world.once()
        assert report.block["reason"] == "unavailable"
        assert "shows the reported error outside the sandbox" in report.notes
        assert "`sandbox_allow`" in report.notes
        assert "HOOK-2" not in world.cli("logs", report.id).stdout

        world.config(sandbox_allow={"network": True})
        world.once()
    assert report.status == "resolved", report.notes


@pytest.mark.slow
@pytest.mark.parametrize("needs", ["cat ~/fixtures/rows", "test -e ~/fixtures/rows"])
def test_a_check_that_fails_only_inside_is_named_beside_the_fix(world, needs):
    (world.home / "fixtures").mkdir()
    (world.home / "fixtures/rows").write_text("1\n")
    shop = make_shop(world, checks={"test": CHECK, "data": needs})
    world.config(fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes
    assert f"`{needs}` passes outside the sandbox and fails only inside it" in report.notes
    assert "`sandbox_allow`" in report.notes
    assert any("fails only inside" in each["message"] for each in doctor(world, "--checks"))

    world.config(sandbox_allow={"read": ["~/fixtures"]})
    assert not any("fails only inside" in each["message"] for each in doctor(world, "--checks"))


@pytest.mark.slow
def test_a_failure_that_the_sandbox_causes_is_not_taken_for_the_reported_one(world):
    (world.home / "rates").write_text("1\n")
    needs_rates = NOTICES.replace("self.assertEqual(till.total(3, 4), 12)", "till.rates()")
    shop = make_shop(world, needs_rates)
    shop.commit({"till.py": "import os\n\n\ndef rates():\n    return open(os.path.expanduser('~/rates')).read()\n"})
    world.config(fix_feature_bug="printf 'def rates():\\n    return 1\\n' > till.py")
    report = shop.file(f"FileNotFoundError: [Errno 2] No such file or directory: '{world.home}/rates'")
    world.once()
    assert report.block["reason"] == "unavailable", report.notes
    assert "passes outside the sandbox" in report.notes


def test_a_fault_that_the_sandbox_hides_is_not_called_gone(world):
    (world.home / "broken").touch()
    shop = make_shop(world, checks={"test": "sh start.sh"}, allow_reproduce=["sh start.sh"])
    shop.commit({"start.sh": "test ! -e ~/broken\n"})
    world.config(fix_feature_bug="true")
    report = shop.file(reproduce=["sh", "start.sh"])
    world.once()
    assert report.status == "failed", report.notes
    world.cli("retry", report.id)
    world.once()
    assert report.status == "failed", report.notes


def test_the_default_is_off_and_init_writes_auto(world):
    shop = make_shop(world)
    world.config_file.unlink()
    world.cli("init", "--yes", shop.path)
    assert "\nsandbox: auto\n" in world.config_file.read_text()
    assert [each["message"] for each in doctor(world)] == ["bubblewrap works"]
    world.config_file.write_text(f"repos: [{shop.path}]\nfix_feature_bug: 'true'\n")
    assert "off" in doctor(world)[0]["message"]


def test_a_wrong_mode_is_refused_with_the_choices(world):
    world.config(sandbox="on")
    assert "'off', 'auto' or 'required'" in world.cli("once", code=2).stderr


def test_an_install_in_after_land_is_not_run_where_it_cannot_download(world):
    shop = make_shop(world, after_land=["npm ci && npm run build"])
    world.config(fix_feature_bug=f"echo HOOK-$((1+1)); {MEND}")
    report = report_test_failure(shop)
    world.once()
    assert report.block["reason"] == "unavailable"
    assert "sandbox_allow.after_land" in report.notes
    assert "HOOK-2" not in world.cli("logs", report.id).stdout
    assert "cannot download" in str(doctor(world, code=1))


@pytest.mark.slow
def test_the_notes_name_a_test_that_skips_itself_only_inside(world):
    (world.home / "fixtures").mkdir()
    shop = make_shop(world, checks={"test": "python -m pytest -q"})
    skips = "import os, pytest\n\n\n@pytest.mark.skipif(not os.path.isdir(os.path.expanduser('~/{0}')), reason='')\n"
    skips += "def test_{0}():\n    assert 1\n"
    shop.commit({f"tests/test_{name}.py": skips.format(name) for name in ("fixtures", "absent")})
    world.config(fix_feature_bug=MEND)
    report = shop.file("AssertionError: 7 != 12 in test_total")
    world.once()
    assert report.status == "resolved", report.notes
    assert "never ran on the fix: tests/test_fixtures.py::test_fixtures; open" in report.notes
