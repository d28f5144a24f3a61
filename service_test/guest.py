"""Boots the virtual machine, which has no network, and runs scripts in it."""

import contextlib
import json
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

# For a command or a wait. It is generous, since software emulation on a busy host is very slow.
_PATIENCE = 400
# Under KVM a boot takes seconds, unless the host only seems to offer it.
_BOOT_SECONDS = {"kvm": 60, "tcg": 600}


class FailedError(Exception):
    """The guest did not do what was expected of it."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise FailedError(f"expected {what}")


class Guest:
    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._replies = channel, channel.makefile()

    def await_driver(self, seconds: float) -> None:
        self._channel.settimeout(seconds)
        self._reply()
        self._channel.settimeout(_PATIENCE + 60)

    def sh(self, script: str, *, user: str = "dev", code: int = 0) -> str:
        """Runs a script in a login shell, and returns its output."""
        exited, output = self._run(script, user)
        expect(exited == code, f"exit code {code}, not {exited}, from:\n{script}\nIt printed:\n{output}")
        return output.strip()

    def wait_for(self, script: str) -> None:
        """Waits until a one-line script succeeds."""
        exited, _ = self._run(f"until {{ {script}; }} >/dev/null 2>&1; do sleep 1; done", "dev")
        expect(exited == 0, f"this to hold within {_PATIENCE} s: {script}")

    def write(self, file: str, text: str) -> None:
        self.sh(f"mkdir -p $(dirname {file}); cat > {file} <<'END OF FILE'\n{text.rstrip()}\nEND OF FILE")

    def _run(self, script: str, user: str) -> tuple[int, str]:
        # In place of `su`, whose session takes seconds to set up under emulation.
        login = ["setpriv", "--reset-env", "--init-groups", f"--reuid={user}", f"--regid={user}", "bash", "-lc"]
        prelude = "set -e; cd; export PATH=/opt/bin:$PATH XDG_RUNTIME_DIR=/run/user/$UID"
        argv = ["timeout", str(_PATIENCE), *login, f"{prelude}\n{script}"]
        self._channel.sendall(f"{json.dumps(argv)}\n".encode())
        return self._reply()

    def _reply(self) -> tuple[int, str]:
        if not (line := self._replies.readline()):
            raise ConnectionError("qemu has ended")
        code, output = json.loads(line)
        return code, output


@contextlib.contextmanager
def booted(tools: Path, debian: Path, disks: Sequence[Path], log: Path, *, emulate: bool) -> Iterator[Guest]:
    """Nothing that the guest writes reaches a disk's file. The console and qemu's errors go to `log`."""
    may_use_kvm = not emulate and os.access("/dev/kvm", os.R_OK | os.W_OK)
    for accelerator in ("kvm", "tcg") if may_use_kvm else ("tcg",):
        with _qemu(tools, debian, disks, log, accelerator) as guest:
            try:
                guest.await_driver(_BOOT_SECONDS[accelerator])
            except OSError as error:
                print(f"It did not boot with {accelerator}: {error}", flush=True)
                continue
            print(f"Booted with {accelerator}", flush=True)
            yield guest
            return
    raise SystemExit(f"See {log}")


@contextlib.contextmanager
def _qemu(tools: Path, debian: Path, disks: Sequence[Path], log: Path, accelerator: str) -> Iterator[Guest]:
    ours, theirs = socket.socketpair()
    libraries = [tools / folder / "x86_64-linux-gnu" for folder in ("usr/lib", "lib")]
    env = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "QEMU_MODULE_DIR": str(libraries[0] / "qemu")}
    drives = (f"file={disk},format=raw,if=virtio,snapshot=on" for disk in (debian / "disk", *disks))
    argv: list[str | Path] = [
        *(tools / "usr/bin/qemu-system-x86_64", "-L", tools / "usr/share/qemu", "-L", tools / "usr/share/seabios"),
        *("-accel", accelerator, "-m", "2048", "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"),
        *("-kernel", debian / "vmlinuz", "-initrd", debian / "initrd.img"),
        *(
            "-append",
            "root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1 systemd.default_timeout_start_sec=400",
        ),
        *(word for drive in drives for word in ("-drive", drive)),
        *("-serial", "stdio", "-chardev", f"socket,id=driver,fd={theirs.fileno()}", "-serial", "chardev:driver"),
    ]
    with theirs, log.open("a") as console:
        qemu = subprocess.Popen(
            argv, env=env, stdin=subprocess.DEVNULL, stdout=console, stderr=console, pass_fds=[theirs.fileno()]
        )
    with ours, qemu:
        try:
            yield Guest(ours)
        finally:
            qemu.kill()
