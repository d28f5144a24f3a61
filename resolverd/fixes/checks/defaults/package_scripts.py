"""Reads a package's scripts as chains of steps, and tells the steps that only examine the source from the rest."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from resolverd.errors import ResolverdError
from resolverd.util import jsonfile
from resolverd.util.text import text_of

_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'|\\."""
_STEP = re.compile(rf"(?:{_QUOTED}|[^&])+")
# With these, a step depends on the shell that it shares with the others, or on being run as a script.
_NOT_A_CHAIN = re.compile(r"[;|`()\n#]|(?<!&)&(?!&)|(?:^|&&)\s*(?:cd|export|set|source|\.)\s")
ASSIGNMENTS = re.compile(rf"(?:\w+=(?:{_QUOTED}|[^\s'\"])*\s+)*")
_CALL = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun)(?: -s| --silent)?(?: run(?:-script)?)?|node --run)(?: -s| --silent)? (\S+)"
)
_CALL_OF_MANY = re.compile(r"(?:run-[sp]|npm-run-all2?(?: -[sp])?)((?: (?!-)\S+)+)")
_LINTER = re.compile(
    r"(?:(?:npx|bunx|pnpm(?: exec)?|yarn|cross-env(?: \w+=\S*)*) )?(?:\S*/)?"
    r"(?:[\w-]*lint(?:-cli2?)?|xo|(?:semi|ts-)?standard|prettier|biome|oxfmt|dprint|jshint|jscs|tsd|attw|knip|cspell|flow"
    r"|svelte-check|(?:vue-)?ts(?:c|go)(?= .*--noEmit(?![ =]false)))(?: |$)"
)
_LINTERS_NAME = re.compile(
    r"(?:^|[:_-])(?:\w*lint|type-?check|prettier|format|fmt)(?:$|[:_-])|^(?:test|check)[:-]types$"
)


def package_json(text: str | None) -> dict[str, Any]:
    with contextlib.suppress(ResolverdError):
        if isinstance(package := jsonfile.load((text or "").encode("utf-8", "replace"), "package.json"), dict):
            return package
    return {}


def scripts_in(root: Path) -> dict[str, str]:
    scripts = package_json(text_of(root / "package.json")).get("scripts")
    return {name: str(script) for name, script in scripts.items()} if isinstance(scripts, dict) else {}


@dataclass(frozen=True)
class Step:
    """A command, or a script with the steps that it runs."""

    text: str
    # Empty for a command.
    script: str = ""
    # None for a script that is more than a chain of `&&`, and so can only be run whole.
    steps: "tuple[Step, ...] | None" = None

    def walk(self) -> Iterator["Step"]:
        yield self
        for step in self.steps or ():
            yield from step.walk()

    @property
    def commands(self) -> set[str]:
        return {step.text for step in self.walk() if not step.steps}

    @property
    def is_linter(self) -> bool:
        if not self.script:
            return bool(_LINTER.match(ASSIGNMENTS.sub("", self.text, count=1)))
        return bool(_LINTERS_NAME.search(self.script) or (self.steps and all(each.is_linter for each in self.steps)))

    def parts(self) -> list["Step"]:
        """Returns it cut into as few steps as set its linters apart."""
        if self.is_linter or not any(step.is_linter for step in self.walk()):
            return [self]
        return [part for step in self.steps or () for part in step.parts()]


def read_script(scripts: Mapping[str, str], name: str, callers: tuple[str, ...] = ()) -> Step:
    texts = [scripts[each].strip() for each in (f"pre{name}", name, f"post{name}") if scripts.get(each, "").strip()]
    whole = " && ".join(texts)
    if name in callers or "npm_" in whole or _NOT_A_CHAIN.search(re.sub(_QUOTED, "_", whole)):
        return Step(whole, name)
    steps = []
    for text in filter(None, map(str.strip, _STEP.findall(whole))):
        called = [read_script(scripts, each, (*callers, name)) for each in _called_by(text, scripts)]
        steps += called or [Step(text)]
    return Step(whole, name, tuple(steps))


def _called_by(text: str, scripts: Mapping[str, str]) -> list[str]:
    if call := _CALL.fullmatch(re.sub(r" (?:-s|--silent)$", "", text)):
        return [call[1]] if call[1] in scripts and text != "bun test" else []
    many = _CALL_OF_MANY.fullmatch(text)
    matches = [
        # As npm-run-all reads a pattern, one star stops at a colon.
        [name for name in scripts if fnmatchcase(name, word) and ("**" in word or name.count(":") == word.count(":"))]
        for word in (each.strip("'\"") for each in (many[1].split() if many else ()))
    ]
    return [name for names in matches for name in names] if all(matches) else []
