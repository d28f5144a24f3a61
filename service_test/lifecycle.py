"""Scenarios: the service from install to uninstall."""

import json

from service_test import user
from service_test.guest import Guest, expect


def install(guest: Guest) -> None:
    user.make_app(guest)
    user.playbook(guest, "cold", run="touch warm", verify="test -e warm")
    guest.sh("resolverd service install")
    expect(user.unit_property(guest, "StatusText") == "Repos watched: 1", "the daemon to have told systemd")
    expect(user.unit_property(guest, "UnitFileState") == "enabled", "it to start at the next login")
    expect(json.loads(guest.sh("resolverd service status --json"))["active"], "`service status` to see it")
    expect(not (found := user.findings(guest)), f"the doctor to be content:\n{found}")
    user.report_and_wait(guest, "the cache is cold")
    expect(user.await_resolved(guest)["resolver"]["proof"] == "reproduced", "a proof")
    guest.sh("resolverd service uninstall")
    _expect_no_trace(guest)


def reload(guest: Guest) -> None:
    user.make_app(guest)
    user.make_repo(guest, "~/other", {"README.md": "Hello."})
    guest.sh("resolverd service install")
    pid = user.unit_property(guest, "MainPID")
    user.configure(guest, repos=["~/app", "~/other"])
    guest.sh("systemctl --user reload resolverd")
    guest.wait_for("systemctl --user show resolverd | grep -qx 'StatusText=Repos watched: 2'")
    user.configure(guest, wokers=1)
    guest.sh("systemctl --user reload resolverd")
    guest.wait_for("grep -q wokers ~/.local/state/resolverd/events.log")
    expect(user.unit_property(guest, "MainPID") == pid, "one process throughout")
    guest.sh("resolverd service restart", code=1)
    state = [user.unit_property(guest, name) for name in ("ExecMainStatus", "SubState")]
    expect(state == ["2", "failed"], f"a start with a bad config to exit 2 and stay down, not {state}")


def kill(guest: Guest) -> None:
    user.make_app(guest)
    user.add_long_playbook(guest)
    guest.sh("resolverd service install")
    first_run, pid = user.start_a_long_run(guest), user.unit_property(guest, "MainPID")
    guest.sh(f"kill -9 {pid}")
    user.await_restart(guest, pid)
    guest.wait_for("test $(wc -l < ~/runs) = 2")
    user.expect_ended(guest, first_run)
    guest.sh("touch ~/gate")
    user.await_resolved(guest)


def watchdog(guest: Guest) -> None:
    user.make_app(guest)
    guest.sh("resolverd service install")
    # The watchdog starts once the daemon is ready, so a slow start does not count.
    guest.write("~/.config/systemd/user/resolverd.service.d/short.conf", "[Service]\nWatchdogSec=15")
    guest.sh("systemctl --user daemon-reload; resolverd service restart")
    pid, first_ping = (user.unit_property(guest, name) for name in ("MainPID", "WatchdogTimestampMonotonic"))
    last_ping = "$(systemctl --user show --value --property=WatchdogTimestampMonotonic resolverd)"
    guest.wait_for(f"test {last_ping} -gt {int(first_ping) + 20_000_000}")
    expect(user.unit_property(guest, "MainPID") == pid, "an idle daemon to outlive the watchdog's period")
    guest.sh(f"kill -STOP {pid}")
    user.await_restart(guest, pid)
    guest.sh("journalctl --grep 'resolverd.service: Watchdog timeout'", user="root")


def timer(guest: Guest) -> None:
    user.make_app(guest)
    user.playbook(guest, "cold", run="touch warm")
    guest.sh("resolverd service install; resolverd service install --timer")
    expect(user.unit_property(guest, "ActiveState") == "inactive", "the timer to replace the daemon")
    user.report(guest, "the cache is cold")
    user.await_resolved(guest)
    expect(not (found := user.findings(guest)), f"the doctor to be content:\n{found}")


def uninstall(guest: Guest) -> None:
    _uninstall_during_a_run(guest, "")


def uninstall_timer(guest: Guest) -> None:
    _uninstall_during_a_run(guest, "--timer")


def _uninstall_during_a_run(guest: Guest, options: str) -> None:
    user.make_app(guest)
    user.add_long_playbook(guest)
    guest.sh(f"resolverd service install {options}")
    run = user.start_a_long_run(guest)
    guest.sh("resolverd service uninstall")
    user.expect_ended(guest, run)
    _expect_no_trace(guest)
    expect(user.only_report(guest)["resolution_status"] == "pending", "the report to be pending again")


def config_home(guest: Guest) -> None:
    """The shell and systemd disagree about the XDG folders, each in its own way."""
    user.make_app(guest)
    user.playbook(guest, "server", run="sleep 9999 & echo $! > ~/server", leave_running=True)
    guest.sh("mkdir ~/dotfiles; mv ~/.config/resolverd ~/dotfiles")
    guest.sh("systemctl --user set-environment XDG_STATE_HOME=$HOME/elsewhere")
    guest.write("~/.profile", "export XDG_CONFIG_HOME=~/dotfiles")
    guest.sh("resolverd service install --timer; resolverd service install; resolverd service install")
    expect(not (found := user.findings(guest)), f"the doctor to be content:\n{found}")
    user.report_and_wait(guest, "no server")
    guest.sh("resolverd service uninstall")
    # What a playbook meant to leave running outlives the service, and systemd lists the unit until it has ended.
    guest.sh("kill $(cat ~/server)")
    guest.wait_for("! systemctl --user list-units --all | grep resolverd")
    _expect_no_trace(guest)


def _expect_no_trace(guest: Guest) -> None:
    left = guest.sh(
        """
        systemctl --user list-units --all --no-legend 'resolverd*'
        find ~ -name 'resolverd*.service' -o -name 'resolverd*.timer'
        ps -e -o args= | grep '^/opt/venv/bin/[p]ython' || true
        """
    )
    expect(not left, f"no unit, file or process to be left:\n{left}")
