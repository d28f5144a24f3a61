"""The demo's broken repos."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Fault:
    repo: str
    story: str
    files: Mapping[str, str]
    executable: tuple[str, ...] = ()
    command: str
    category: str
    severity: str
    mendable: bool = True


FAULTS = (
    Fault(
        repo="website",
        story="a build script lost its executable bit",
        files={"build.sh": "#!/bin/sh\necho 'built 3 pages'\n"},
        command="./build.sh",
        category="build",
        severity="critical",
    ),
    Fault(
        repo="api",
        story="a fresh checkout has no .env",
        files={
            ".gitignore": ".env\n",
            ".env.example": "PORT=8080\n",
            "check-config.sh": '#!/bin/sh\nset -e\nsettings=$(cat .env)\necho "config ok: $settings"\n',
        },
        executable=("check-config.sh",),
        command="./check-config.sh",
        category="configuration",
        severity="high",
    ),
    Fault(
        repo="tools",
        story="a script was saved on Windows",
        files={"lint.sh": "#!/bin/sh\r\necho 'no lint'\r\n"},
        executable=("lint.sh",),
        command="./lint.sh",
        category="test",
        severity="medium",
    ),
    Fault(
        repo="billing",
        story="a fault that no playbook knows",
        files={"invoice.sh": "#!/bin/sh\necho 'tax table for 2031 is missing' >&2\nexit 1\n"},
        executable=("invoice.sh",),
        command="./invoice.sh",
        category="runtime",
        severity="low",
        mendable=False,
    ),
)
