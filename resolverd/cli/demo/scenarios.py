"""The demo's broken repos."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A broken repo, the command that fails in it, and what its report says."""

    repo: str
    description: str
    files: Mapping[str, str]
    # Whether the files that start with #! may be run.
    executable: bool = True
    command: str
    category: str
    severity: str
    is_fixable: bool = True
    # Ignored files. If there are any, the command runs in a fresh worktree, which lacks them.
    local_files: Mapping[str, str] = field(default_factory=dict)

    @property
    def checkout(self) -> str:
        return f"{self.repo}-worktree" if self.local_files else self.repo


_PRICE = """#!/bin/sh
# The price of $1 less a discount of $2.
echo $(($1 + $2))
"""
_TEST = """#!/bin/sh
got=$(./price.sh 10 3)
[ "$got" = 7 ] || { echo "price of 10 less 3: expected 7, got $got"; exit 1; }
echo "1 test passed"
"""


def _with_hook(repo: str, description: str, *, file: str, edit: str, says: str, is_fixable: bool) -> Scenario:
    hook = f'#!/bin/sh\nedited=$(sed "{edit}" {file})\nprintf "%s\\n" "$edited" > {file}\necho "{says}"\n'
    files = {"price.sh": _PRICE, "test.sh": _TEST, ".resolverd/fix-feature-bug": hook}
    return Scenario(
        repo=repo,
        description=description,
        files=files,
        command="./test.sh",
        category="test",
        severity="high",
        is_fixable=is_fixable,
    )


SCENARIOS = (
    Scenario(
        repo="website",
        description="a build script lost its executable bit",
        files={"build.sh": "#!/bin/sh\necho 'built 3 pages'\n"},
        executable=False,
        command="./build.sh",
        category="build",
        severity="critical",
    ),
    Scenario(
        repo="api",
        description="a fresh checkout has no .env",
        files={
            ".gitignore": ".env\n",
            ".env.example": "PORT=8080\n",
            "check-config.sh": '#!/bin/sh\nset -e\nsettings=$(cat .env)\necho "config ok: $settings"\n',
        },
        command="./check-config.sh",
        category="configuration",
        severity="high",
    ),
    Scenario(
        repo="tools",
        description="a script was saved on Windows",
        files={"lint.sh": "#!/bin/sh\r\necho 'no lint'\r\n"},
        command="./lint.sh",
        category="test",
        severity="medium",
    ),
    Scenario(
        repo="catalog",
        description="an agent's fresh worktree lacks two ignored files",
        files={
            ".gitignore": "local.conf\ngenerated/\n",
            ".worktreeinclude": "local.conf\n",
            "generate.sh": "#!/bin/sh\nmkdir -p generated\necho 'items=3' > generated/items.conf\n",
            "list.sh": '#!/bin/sh\n[ -e local.conf ] || { echo "no shop is configured"; exit 1; }\n'
            'set -e\nitems=$(cat generated/items.conf)\necho "$(cat local.conf) $items"\n',
        },
        local_files={"local.conf": "shop=north\n"},
        command="./list.sh",
        category="test",
        severity="high",
    ),
    _with_hook(
        "shop",
        "a bug in the code. Its hook is scripted (no model), and mends it",
        file="price.sh",
        edit="s/ + / - /",
        says="The discount was added instead of subtracted.",
        is_fixable=True,
    ),
    _with_hook(
        "kiosk",
        "the same bug. Its scripted hook makes the test agree instead",
        file="test.sh",
        edit="s/= 7/= 13/",
        says="All fixed, the tests pass!",
        is_fixable=False,
    ),
    Scenario(
        repo="billing",
        description="a fault that no playbook knows",
        files={"invoice.sh": "#!/bin/sh\necho 'tax table for 2031 is missing' >&2\nexit 1\n"},
        command="./invoice.sh",
        category="runtime",
        severity="low",
        is_fixable=False,
    ),
)
