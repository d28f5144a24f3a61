"""Runs resolverd under a real systemd, in qemu, and exits 1 if a scenario fails.

It needs Debian on x86-64, and root for the first run, which builds the guest's disk in .tools/service-test/.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from service_test import code_fixes, image, lifecycle, surroundings
from service_test.guest import FailedError, Guest, booted
from service_test.payload import payload
from service_test.user import start_afresh

SCENARIOS: dict[str, Callable[[Guest], None]] = {
    "install": lifecycle.install,
    "reload": lifecycle.reload,
    "kill": lifecycle.kill,
    "watchdog": lifecycle.watchdog,
    "timer": lifecycle.timer,
    "uninstall": lifecycle.uninstall,
    "uninstall-timer": lifecycle.uninstall_timer,
    "config-home": lifecycle.config_home,
    "variables": surroundings.variables,
    "hardening": surroundings.hardening,
    "ssh-agent": surroundings.ssh_agent,
    "sandbox": code_fixes.sandbox,
    "case-pause": code_fixes.case_pause,
    "case-fix": code_fixes.case_fix,
    "case-rename": code_fixes.case_rename,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m service_test", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"default: all of {', '.join(SCENARIOS)}")
    parser.add_argument("--emulate", action="store_true", help="do not try KVM")
    options = parser.parse_args()
    if unknown := set(options.names) - SCENARIOS.keys():
        parser.error(f"no scenario is called {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    # So that qemu is ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names, tools, console = options.names or list(SCENARIOS), image.host_tools(), image.CACHE / "console.log"
    debian = image.debian(tools)
    console.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        disks = payload(debian, Path(folder)), image.make_disk(Path(folder, "caseless.disk"), "300M", "-O", "casefold")
        with booted(tools, debian, disks, console, emulate=options.emulate) as guest:
            print(guest.sh("systemctl --version | head -1", user="root"), flush=True)
            failed = [name for name in names if not _passes(name, guest)]
    print(f"FAILED: {' '.join(failed)}" if failed else f"{len(names)} passed")
    return 1 if failed else 0


def _passes(name: str, guest: Guest) -> bool:
    started = time.monotonic()
    try:
        start_afresh(guest)
        SCENARIOS[name](guest)
    except FailedError as error:
        journal = guest.sh("journalctl --output=cat _SYSTEMD_UNIT=user@1000.service | tail -30", user="root")
        print(f"{name}: FAILED: {error}\nThe journal ends:\n{journal}\n", flush=True)
        return False
    print(f"{name}: ok in {time.monotonic() - started:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())
