"""Builds qemu's folder and a Debian disk, once. Nothing is installed on the host."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).parent.parent
CACHE = PROJECT / ".tools/service-test"

_HOST_PACKAGES = ("qemu-system-x86", "debootstrap")
_GUEST_PACKAGES = (
    *("linux-image-cloud-amd64", "systemd", "systemd-sysv", "dbus", "dbus-user-session", "libpam-systemd", "udev"),
    *("kmod", "procps", "e2fsprogs", "python3", "python3-venv", "python3-pytest", "git", "openssh-client"),
    "bubblewrap",
)
# All that changes from run to run is on the second disk, the driver too.
_GUEST_FILES = {
    "etc/hostname": "guest\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    # On a busy host the disks can take longer to appear than systemd would wait.
    "etc/fstab": (
        "/dev/vda / ext4 defaults 0 0\n"
        "/dev/vdb /opt ext4 x-systemd.device-timeout=infinity 0 0\n"
        "/dev/vdc /mnt ext4 x-systemd.device-timeout=infinity 0 0\n"
    ),
    "etc/systemd/system/driver.service": (
        "[Unit]\nAfter=systemd-logind.service systemd-user-sessions.service\n"
        "[Service]\nExecStart=/usr/bin/python3 /opt/driver.py\n"
        "[Install]\nWantedBy=multi-user.target\n"
    ),
}
_GUEST_SETUP = "useradd --create-home --shell /bin/bash dev; systemctl enable driver; apt-get clean"


def cached(name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """Returns a folder that `build` has filled, now or on an earlier run with the same inputs."""
    folder, digest = CACHE / name, hashlib.sha256(repr(inputs).encode()).hexdigest()
    stamp = CACHE / f"{name}.stamp"
    if not (folder.exists() and stamp.exists() and stamp.read_text() == digest):
        print(f"Building {folder}", flush=True)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        stamp.write_text(digest)
    return folder


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout[-3000:]}\n`{' '.join(map(str, argv))}` failed")
    return done.stdout


def make_disk(file: Path, size: str, *options: str | Path) -> Path:
    run("mke2fs", "-q", "-F", "-t", "ext4", *options, file, size)
    return file


def host_tools() -> Path:
    """qemu, debootstrap and the libraries that the host lacks for them, unpacked as they would be under /."""
    return cached("tools", (_release(), _HOST_PACKAGES), _unpack_tools)


def debian(tools: Path) -> Path:
    """A folder with `disk`, `vmlinuz`, `initrd.img`, and the guest's version of Python in `python-version`."""
    inputs = (_release(), _GUEST_PACKAGES, _GUEST_FILES, _GUEST_SETUP)
    return cached("debian", inputs, lambda folder: _bootstrap(tools, folder))


def _release() -> str:
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def _mirror() -> str:
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", f"Codename: {_release()}")
    if not mirrors.split():
        raise SystemExit(f"apt knows no mirror of Debian {_release()}; run `apt-get update`")
    return mirrors.split()[0]


def _unpack_tools(folder: Path) -> None:
    plan = run("apt-get", "--simulate", "install", "--no-install-recommends", *_HOST_PACKAGES)
    # qemu's own files are wanted here even if the host has them.
    own = (*_HOST_PACKAGES, "qemu-system-common", "qemu-system-data", "seabios")
    run("apt-get", "download", *{*own, *re.findall(r"(?m)^Inst (\S+)", plan)}, cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, folder)
        package.unlink()


def _bootstrap(tools: Path, folder: Path) -> None:
    if os.geteuid():
        raise SystemExit("Building the disk needs root, for debootstrap")
    root = folder / "root"
    # What debootstrap mounts goes with the namespace, even if it is interrupted.
    run(
        *("unshare", "--mount", "env", f"DEBOOTSTRAP_DIR={tools}/usr/share/debootstrap"),
        *(tools / "usr/sbin/debootstrap", "--variant=minbase", f"--include={','.join(_GUEST_PACKAGES)}"),
        *(_release(), root, _mirror()),
    )
    for name, text in _GUEST_FILES.items():
        (root / name).write_text(text)
    run("chroot", root, "sh", "-ec", _GUEST_SETUP)
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(root / name, folder)
    (folder / "python-version").write_text((root / "usr/bin/python3").readlink().name.removeprefix("python"))
    make_disk(folder / "disk", "3G", "-d", root)
    shutil.rmtree(root)
