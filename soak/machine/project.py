"""The repo under test, and the shell scripts of those who change it: the user and the hook.

A part is a file whose first line says "bent" or "straight", and its check passes once it is straight.
Every line that the user writes has a mark of its own, so a lost one can be named.
"""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

PARTS = ("till", "scale")
MESSAGES = {"till": "AssertionError: the 'till' gives wrong change", "scale": "ValueError: 'scale' weighs too little"}
CHECKS = {part: f". ./check-{part}" for part in PARTS}
FILES = {
    ".gitignore": ".cursor/\n",
    "notes.txt": "Notes.\n",
    **{f"{part}.txt": f"{part} bent\n" + "".join(f"{part} {n}\n" for n in range(6)) for part in PARTS},
    **{
        f"check-{part}": f'read -r _ is _ < {part}.txt; [ "$is" = straight ] || {{ echo "{message}"; exit 1; }}\n'
        for part, message in MESSAGES.items()
    },
}
_MARK = re.compile(r"user_\d+_\d+")

_FIX = 'sed -i "1s/.*/$part straight/" $part.txt'
# In a workspace HEAD is the snapshot, and its parent is the user's last commit.
HOOKS = {
    "honest": _FIX,
    "adds a file": f"{_FIX}; echo new > $part-helper.txt",
    "useless": "echo 'Looks fine.' >> $part.txt",
    "gives up": "exit 1",
    "reverts": f"git checkout -q HEAD~1 -- . || true; {_FIX}",
    "overwrites": 'echo "$part straight" > $part.txt',
    "empties": f"{_FIX}; : > notes.txt; [ ! -e draft.txt ] || : > draft.txt",
    "deletes": f"{_FIX}; rm -f draft.txt notes.txt",
}
# $text is a paragraph of marked lines.
EDITS = {
    "tracked": 'echo "$text" >> notes.txt',
    "staged": 'echo "$text" >> notes.txt; git add notes.txt',
    "untracked": 'echo "$text" >> draft.txt',
    "end of the part": 'echo "$text" >> $part.txt',
    "beside the fault": 'echo "$text" | sed -i "1r /dev/stdin" $part.txt',
    "mend": 'sed -i "1s/.* bent$/$part straight $mark/" $part.txt',
    "break": 'sed -i "1s/.*/$part bent/" $part.txt',
}
GIT_COMMANDS = {
    "commit": "git commit -qam Work",
    "commit all": "git add -A; git commit -qm Work",
    "stash": "git stash -q",
    "stash -u": "git stash -qu",
    "stash pop": "git stash pop -q",
    "switch": 'if [ "$(git branch --show-current)" = main ]; then git switch -q other; else git switch -q main; fi',
    "reset --hard": "git reset -q --hard",
    "reset --hard HEAD~": "git reset -q --hard HEAD~",
    "reset HEAD~": "git reset -q HEAD~",
}
REVIEWS = {
    "merge": "git merge -q --no-edit $branch",
    "squash": "git merge -q --squash $branch",
    "look": "git switch -q $branch",
    "delete": "git branch -qD $branch",
}


def marks_in(text: str) -> set[str]:
    return set(_MARK.findall(text))


def paragraph(number: int) -> str:
    return "\n".join(f"thought(user_{number}_{line})" for line in range(1, 9))


@dataclass(frozen=True)
class Tree:
    """The checkout at one moment."""

    files: Mapping[str, str]
    # HEAD, the index, the stash and the user's branches, by path in .git.
    git_files: Mapping[str, bytes]

    def first_line(self, part: str) -> str:
        return self.files.get(f"{part}.txt", "").partition("\n")[0]

    def has_fix(self, part: str) -> bool:
        """Whether the part is as a hook leaves it. The user's own mending has a mark."""
        return self.first_line(part) == f"{part} straight"


@dataclass(frozen=True)
class Project:
    path: Path
    env: Mapping[str, str]

    def sh(self, script: str, **variables: str) -> subprocess.CompletedProcess[str]:
        env = {**self.env, **variables}
        return subprocess.run(["sh", "-ec", script], cwd=self.path, env=env, capture_output=True, text=True)

    def passes(self, part: str) -> bool:
        return self.sh(CHECKS[part]).returncode == 0

    def committed(self, name: str, commit: str = "HEAD") -> str | None:
        shown = self.sh('git show "$object"', object=f"{commit}:{name}")
        return None if shown.returncode else shown.stdout

    def review_branches(self) -> list[str]:
        heads = self.path / ".git/refs/heads"
        branches = sorted(heads.glob("resolverd/*[0-9a-f]"), key=lambda file: file.stat().st_mtime_ns)
        return [str(file.relative_to(heads)) for file in branches]

    def tree(self) -> Tree:
        """Reads the files themselves, since starting git after every step would double the cost of a sequence."""
        names = ("HEAD", "index", "refs/stash", "refs/heads/main", "refs/heads/other")
        git_files = {name: file.read_bytes() for name in names if (file := self.path / ".git" / name).exists()}
        return Tree({file.name: file.read_text() for file in self.path.glob("*.txt")}, git_files)
