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


_PRICE = """#!/bin/sh
# The price of $1 less a discount of $2.
echo $(($1 + $2))
"""
_TEST = """#!/bin/sh
got=$(./price.sh 10 3)
[ "$got" = 7 ] || { echo "price of 10 less 3: expected 7, got $got"; exit 1; }
echo "1 test passed"
"""


def _with_scripted_hook(repo: str, story: str, *, file: str, edit: str, says: str, mendable: bool) -> Fault:
    hook = f'#!/bin/sh\nedited=$(sed "{edit}" {file})\nprintf "%s\\n" "$edited" > {file}\necho "{says}"\n'
    files = {"price.sh": _PRICE, "test.sh": _TEST, ".resolverd/fix-feature-bug": hook}
    return Fault(
        repo=repo,
        story=story,
        files=files,
        executable=tuple(files),
        command="./test.sh",
        category="test",
        severity="high",
        mendable=mendable,
    )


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
    _with_scripted_hook(
        "shop",
        "a bug in the code. Its hook is scripted (no model), and mends it",
        file="price.sh",
        edit="s/ + / - /",
        says="The discount was added instead of subtracted.",
        mendable=True,
    ),
    _with_scripted_hook(
        "kiosk",
        "the same bug. Its scripted hook makes the test agree instead",
        file="test.sh",
        edit="s/= 7/= 13/",
        says="All fixed, the tests pass!",
        mendable=False,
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
