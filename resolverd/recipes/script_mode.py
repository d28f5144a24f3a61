"""A tracked script that lost its executable bit."""

import os
import re
import stat

from resolverd.recipes import scripts
from resolverd.recipes.case import Case, NoError

_SIGN = re.compile(r"permission denied|spawn(?:Sync)? \S+ EACCES", re.IGNORECASE)
# "./build.sh: line 3: /etc/x: Permission denied" is about /etc/x: build.sh did start.
_STARTED = re.compile(r"^[^:\n]+: (?:line )?\d+: ", re.MULTILINE)


def when(case: Case) -> None:
    for path in _targets(case):
        if os.statvfs(case.root / path).f_flag & getattr(os, "ST_NOEXEC", 0):
            raise NoError(f"{path} is on a disk mounted noexec, where no mode would help")
        scripts.require_mendable(case, path)


def run(case: Case) -> str:
    notes = []
    for path in _targets(case):
        mode = stat.S_IMODE((case.root / path).stat().st_mode)
        if not mode & stat.S_IXUSR:
            # Whoever may read it may run it, as git would have it.
            (case.root / path).chmod(mode | (mode & 0o044) >> 2 | stat.S_IXUSR)
            notes.append(f"Made {path} executable; the change is not staged.")
        if scripts.has_crlf_shebang(case, path):
            notes.append(scripts.convert_to_lf(case, path))
    return " ".join(notes)


def verify(case: Case) -> str:
    targets = _targets(case)
    for path in targets:
        if not (case.root / path).stat().st_mode & stat.S_IXUSR or not os.access(case.root / path, os.X_OK):
            raise NoError(f"{path} is not executable")
    return f"{', '.join(targets)} is executable already"


def _targets(case: Case) -> list[str]:
    named = scripts.named_scripts(case, _STARTED.sub("", case.text), _SIGN)
    targets = [path for path in named if scripts.first_line(case, path).startswith(b"#!")]
    if not targets:
        raise NoError(
            f"{named[0]} does not start with #!" if named else "what was denied is no script that git tracks here"
        )
    return targets
