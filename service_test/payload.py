"""Builds the guest's /opt: the driver, and a virtual environment with resolverd as it is in the working tree."""

import shutil
import sys
import tomllib
from pathlib import Path

from service_test.image import PROJECT, cached, make_disk, run

_LAUNCHER = "#!/opt/venv/bin/python\nfrom resolverd.cli import main\n\nmain()\n"


def payload(debian: Path, folder: Path) -> Path:
    """Returns a disk, made in `folder`. Only resolverd itself is installed afresh."""
    version = (debian / "python-version").read_text()
    wanted = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    libraries = cached("libraries", (version, wanted), lambda target: _install(target, version, *wanted))
    opt, venv = folder / "opt", folder / "opt/venv"
    packages = shutil.copytree(libraries, venv / f"lib/python{version}/site-packages")
    _install(packages, version, "--no-deps", str(PROJECT))
    (venv / "pyvenv.cfg").write_text("home = /usr/bin\n")
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to("/usr/bin/python3")
    (opt / "bin").mkdir()
    (opt / "bin/resolverd").write_text(_LAUNCHER)
    (opt / "bin/resolverd").chmod(0o755)
    shutil.copy(Path(__file__).with_name("driver.py"), opt)
    run("chmod", "-R", "a+rX", opt)
    return make_disk(folder / "opt.disk", "500M", "-d", opt)


def _install(target: Path, version: str, *arguments: str) -> None:
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:")
    run(*pip, f"--python-version={version}", f"--target={target}", *arguments)
