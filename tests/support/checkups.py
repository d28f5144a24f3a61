"""Small broken projects for the checkup's tests. They are offline: their packages are tarballs and wheels made here."""

import io
import json
import shlex
import sys
import tarfile
import zipfile

from resolverd.checkup.finding import Request
from resolverd.checkup.mend import check_up
from resolverd.config.playbook_loader import packaged, playbook_files
from resolverd.reports.report import make_report

PLAYBOOKS = tuple(file.stem for file in playbook_files(packaged("playbooks")))
NODE = {".gitignore": "node_modules\ndist/\n.env\n", ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n"}
COPY = {"build": "mkdir -p dist && cp src/index.js dist/"}


def manifest(**keys):
    return json.dumps({"name": "app", "version": "1.0.0"} | keys)


def tarball(repo, name, version, files, **keys):
    path = repo.path / f"vendor/{name}-{version}.tgz"
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for member, text in ({"package.json": manifest(name=name, version=version, **keys)} | files).items():
            entry = tarfile.TarInfo(f"package/{member}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"file:vendor/{path.name}"


def distribution(name, version, *requires):
    """The files of an installed distribution, by their paths in site-packages."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"VERSION = '{version}'\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])}


def wheel(repo, name, version):
    (repo.path / "vendor").mkdir(exist_ok=True)
    with zipfile.ZipFile(repo.path / f"vendor/{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in distribution(name, version).items():
            archive.writestr(path, text)


def venv(repo, *distributions, folder=".venv"):
    """Makes an environment that holds these, and returns the path of its site-packages from the repo."""
    repo.sh(f"{sys.executable} -m venv --without-pip {folder}")
    site = f"{folder}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    repo.write({f"{site}/{path}": text for files in distributions for path, text in files.items()})
    return site


def worktree(repo, place="../tree"):
    repo.sh(f"git worktree add -q {place}")
    return type(repo)(repo.world, (repo.path / place).resolve())


def examination(repo, message=None, command="", *, mend=False, can_retry=True, **environment):
    """Gives the repo its checkup in this process, for an error as `exec` would report it, or for none."""
    fields = {"error_message": message, "reproduce": shlex.split(command), "environment": environment}
    report = None if message is None else make_report(fields, "report.json")
    found = check_up(repo.path, report, Request(mend=mend, can_retry=can_retry, playbooks=PLAYBOOKS))
    assert not found.gaps
    return found


def failure_of(repo, command):
    done = repo.run(command)
    assert done.returncode
    return done.stdout + done.stderr


def mended(repo, command):
    """Requires that the checkup makes the failing command pass, and changes no tracked file. Returns what it did."""
    found = examination(repo, failure_of(repo, command), command, mend=True)
    assert not found.failures
    assert repo.run(command).returncode == 0, found
    assert repo.sh("git status --porcelain -uno") == ""
    return " ".join(found.done)
