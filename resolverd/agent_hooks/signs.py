"""Tells from a command's output, without a checkup, that its failure can only be the agent's own work in progress."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from resolverd.agent_hooks.memory import Memory
from resolverd.util.files import stamp_of
from resolverd.util.text import printable

# How the causes that the checkup finds show in an error, in lower case. A failed assertion, a type error or a linter's
# complaint seldom has any of these.
_OF_THE_CHECKOUT = (
    # Something is not there.
    r"not found|no such|enoent|n[o']t exist(?! [io]n type)|no module named|no matching|no rule to make|nonexistent"
    r"|missing(?!-| (?:in |from|the following|an? |return|semi|type|trailing|doc|positional|\d))"
    r"|(?:n[o']t|failed to|unable to) (?:find(?! name)|open|read (?!propert)|resolve|load|access|stat|locate|create|cd)"
    r"|\bno [\w .-]{1,40} found|no required module|not a (?:valid )?(?:file|directory)|is not in (?:std|goroot)"
    # It is another version, or another copy.
    r"|importerror|cannot import|module '[\w.]+' has no attribute|\b\.?v?env/bin/|unrecognized arguments|bad option"
    r"|requires (?:node|a different|python|rustc|go)|engine|not supported|unsupported|e0658|`edition|unknown directive"
    r"|(?:node|node.js|module|go|release|file|pm)[ _]version|err_(?:unknown|ossl|require_esm|pnpm)|python requirement"
    r"|lock ?file|packagemanager|only-allow|configured to use|elsproblems|symlink|worktree|\.husky/|lefthook"
    # The surroundings.
    r"|denied|interpreter|cannot execute|in use|allocated|already used|refused|can't reach|migration|unknown column"
    r"|no column named|not (?:set|configured)|[_ ]\w+['`]? (?:is )?required$|must be set|unbound variable"
    r"|env(?:ironment)? var|\b[a-z]{2,8}_(?:options|home)\b|<<<<<<<|conflict marker|git-lfs|^fatal: |shallow"
    r"|setuptools.scm|\\r|\^m"
)
_LONGEST_OUTPUT = 200_000
_PATTERN_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Signs:
    """What, besides the checkup's own signs, makes a failure in one checkout worth a closer look."""

    # Ours: those of the packaged recipes and known errors, and the paths of checkouts inside this one.
    patterns: Sequence[str] = ()
    # Those of the user's recipes, which may be slow to search with.
    own_patterns: Sequence[str] = ()
    # The words of each error that has a known answer.
    answered: Sequence[list[str]] = ()
    # The checkout has a fault that can show as any error at all, such as a package at the wrong version.
    is_unsound: bool = False
    # Of the files that all this was read from.
    stamps: dict[str, list[int]]

    @classmethod
    def recall(cls, memory: Memory) -> "Signs | None":
        try:
            signs = cls(**json.loads(memory.get("signs") or ""))
        except (ValueError, TypeError):
            return None
        return signs if signs.stamps == stamps_of(signs.stamps) else None

    def remember(self, memory: Memory) -> None:
        memory.put("signs", json.dumps(asdict(self)))

    def are_in(self, output: str) -> bool:
        half = _LONGEST_OUTPUT // 2
        raw = output if len(output) <= _LONGEST_OUTPUT else f"{output[:half]}\n{output[-half:]}"
        text = printable(raw)
        words = words_in(text) if self.answered else set()
        return (
            self.is_unsound
            or bool(re.search(_OF_THE_CHECKOUT, text.lower(), re.MULTILINE))
            or any(len(words.intersection(each)) >= 0.8 * len(each) for each in self.answered)
            or any(re.search(pattern, text) for pattern in self.patterns)
            or any(_may_match(pattern, text) for pattern in self.own_patterns)
        )


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{2,}", text.lower()))


def stamps_of(files: Iterable[str]) -> dict[str, list[int]]:
    return {file: list(stamp_of(file) or ()) for file in files}


def _may_match(pattern: str, text: str) -> bool:
    import regex

    try:
        # A playbook's ^ and $ may mean the ends of a report's message, which is one line of the output.
        return bool(regex.search(pattern, text, regex.MULTILINE, timeout=_PATTERN_SECONDS))
    except TimeoutError:
        return False
