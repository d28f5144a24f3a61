"""Scenarios: what works in the user's shell works under the service."""

from service_test import user
from service_test.guest import Guest, expect

_EXPORTED = {
    "HTTPS_PROXY": "http://me:hunter2@127.0.0.1:3128",
    "all_proxy": "socks5://127.0.0.1:1080",
    "NODE_EXTRA_CA_CERTS": "/home/dev/the firm/ca.pem",
    "JAVA_HOME": "/home/dev/100% java",
    "PYENV_ROOT": "/home/dev/pyenv",
    "MY_VAR": "mine",
}
_OPENAT2 = """\
import ctypes, os
how, at_cwd, openat2 = (ctypes.c_uint64 * 3)(), -100, 437
assert ctypes.CDLL(None).syscall(openat2, at_cwd, b"/", how, ctypes.c_size_t(24)) >= 0
"""
# Stands in for ssh and its server: it lets in whoever has an agent with a key.
_SSH = '#!/bin/sh\nssh-add -l >/dev/null || exit 255\nfor last; do :; done\nexec sh -c "$last"'


def variables(guest: Guest) -> None:
    user.make_app(guest, pass_env=["HTTPS_PROXY", "JAVA_HOME", "MY_VAR"])
    user.playbook(guest, "offline", run="env > ~/seen")
    exports = "\n".join(f"export {name}='{value}'" for name, value in _EXPORTED.items())
    guest.sh(f"{exports}\nUNRELATED=1 resolverd service install")
    user.report_and_wait(guest, "offline")
    seen = dict(line.partition("=")[::2] for line in guest.sh("cat ~/seen").splitlines())
    expect(_EXPORTED.items() <= seen.items(), f"the playbook to have the shell's variables:\n{seen}")
    expect(not seen.keys() & {"UNRELATED", "NOTIFY_SOCKET"}, f"it to have no others:\n{seen}")
    expect("hunter2" not in guest.sh("systemctl --user show resolverd"), "the proxy's password to stay private")
    expect(not (found := user.findings(guest, exports)), f"the doctor to be content:\n{found}")
    expect("CARGO_HOME" in user.findings(guest, "export CARGO_HOME=~/cargo"), "the doctor to miss a later variable")


def hardening(guest: Guest) -> None:
    user.make_app(guest)
    guest.write("~/openat2.py", _OPENAT2)
    steps = ["python3 ~/openat2.py", "mkdir team; chmod g+s team", "git init --shared=group ~/shared"]
    user.playbook(guest, "stuck", run=[*steps, "grep 'NoNewPrivs:.1' /proc/self/status"])
    guest.sh("resolverd service install")
    user.report_and_wait(guest, "stuck")


def ssh_agent(guest: Guest) -> None:
    user.make_app(guest, land="pr")
    guest.write("~/ssh", _SSH)
    guest.sh(
        """
        chmod +x ~/ssh; git config --global core.sshCommand ~/ssh
        git init --quiet --bare ~/origin; git -C ~/app remote add origin localhost:$HOME/origin
        ssh-keygen -q -t ed25519 -N '' -f ~/key
        ssh-agent > ~/of-this-login; ssh-agent -a ~/agent.socket > ~/lasting
        for agent in ~/of-this-login ~/lasting; do . $agent; ssh-add ~/key; done
        echo 'export GITHUB_TOKEN=made-up' > ~/.profile
        """
    )
    of_this_login, lasting = ". ~/of-this-login >/dev/null", ". ~/lasting >/dev/null"
    guest.sh(f"{of_this_login}; resolverd service install")
    expect("SSH agent" in user.findings(guest, of_this_login, code=1), "the doctor to see that pushes would fail")
    guest.sh(f"{lasting}; resolverd service install")
    expect(not (found := user.findings(guest, lasting)), f"the doctor to be content:\n{found}")
    guest.sh(f"grep -zx SSH_AUTH_SOCK=$HOME/agent.socket /proc/{user.unit_property(guest, 'MainPID')}/environ")
