"""What the scenarios have the guest's user do."""

import json
from typing import Any

from service_test.guest import Guest, expect

CONFIG = "~/.config/resolverd/config.yaml"
PLAYBOOKS = "~/.config/resolverd/playbooks"
# On a disk that ignores case, as a Mac's does.
CASELESS = "/mnt/caseless"

# Its commands are a shell, and a child that has left the shell's session.
_GATED = "setsid sleep 9999 & echo $$ $! >> ~/runs; until [ -e ~/gate ]; do sleep 1; done"


def start_afresh(guest: Guest) -> None:
    """Ends all of the user's processes, systemd too, and gives them an empty home."""
    guest.sh(
        f"""
        systemctl stop user-1000.slice
        rm -rf /home/dev {CASELESS}
        install -d -o dev /home/dev {CASELESS}
        chattr +F {CASELESS}
        # An emulated start can take longer than systemd's 90 s.
        printf '[Manager]\\nDefaultTimeoutStartSec=400\\n' > /etc/systemd/user.conf
        loginctl enable-linger dev
        systemctl start user@1000
        journalctl --quiet --rotate --vacuum-time=1s
        """,
        user="root",
    )
    guest.write("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main")


def make_repo(guest: Guest, path: str, files: dict[str, str]) -> None:
    for name, text in files.items():
        guest.write(f"{path}/{name}", text)
    guest.sh(f"cd {path}; git init --quiet; git add --all; git commit --quiet --message Start")


def configure(guest: Guest, **settings: object) -> None:
    guest.write(CONFIG, json.dumps(settings))


def make_app(guest: Guest, **settings: object) -> None:
    make_repo(guest, "~/app", {"README.md": "Hello."})
    configure(guest, repos=["~/app"], **settings)


def playbook(guest: Guest, name: str, **keys: object) -> None:
    """Adds a playbook for the reports that mention its name."""
    guest.write(f"{PLAYBOOKS}/{name}.yaml", json.dumps({"match": {"message": name}, "timeout": 900, **keys}))


def report(guest: Guest, message: str, repo: str = "~/app", *, category: str = "runtime") -> None:
    guest.sh(f"cd {repo}; resolverd report --no-wait --category {category} --message '{message}'")


def report_and_wait(guest: Guest, message: str) -> None:
    guest.sh(f"cd ~/app; resolverd report --message '{message}'")


def start_a_long_run(guest: Guest) -> list[str]:
    """Returns the ids of its processes. The run goes on until ~/gate exists."""
    report(guest, "gated")
    guest.wait_for("test -s ~/runs")
    return guest.sh("cat ~/runs").split()


def add_long_playbook(guest: Guest) -> None:
    playbook(guest, "gated", run=_GATED)


def expect_ended(guest: Guest, pids: list[str]) -> None:
    alive = guest.sh(f"ps -o pid=,stat=,args= -p {','.join(pids)} | grep -v ' Z' || true")
    expect(not alive, f"the run's processes to have ended:\n{alive}")


def only_report(guest: Guest, repo: str = "~/app") -> Any:
    return json.loads(guest.sh(f"find {repo}/.cursor/error_reports/*/ -name '*.json' -exec cat {{}} +"))


def await_resolved(guest: Guest, repo: str = "~/app") -> Any:
    guest.wait_for(f"""grep -rqE '"resolution_status": *"(resolved|failed)"' {repo}/.cursor/error_reports/*/""")
    guest.wait_for(f"! ls {repo}/.git/resolverd/claim-*")
    found = only_report(guest, repo)
    expect(found["resolution_status"] == "resolved", f"the report to be resolved:\n{found['resolution_notes']}")
    return found


def findings(guest: Guest, before: str = "", *, code: int = 0) -> str:
    """The doctor's warnings and failures. `before` is run first, in the same shell."""
    found = json.loads(guest.sh(f"{before}\nresolverd doctor --json", code=code))["findings"]
    return "\n".join(f"{each['level']} {each['area']}: {each['message']}" for each in found if each["level"] != "ok")


def unit_property(guest: Guest, name: str, unit: str = "resolverd") -> str:
    return guest.sh(f"systemctl --user show --value --property={name} {unit}")


def await_restart(guest: Guest, old_pid: str) -> None:
    show = "systemctl --user show --property=MainPID,SubState resolverd"
    guest.wait_for(f'now=$({show}); grep -qx SubState=running <<<"$now" && ! grep -qx MainPID={old_pid} <<<"$now"')
