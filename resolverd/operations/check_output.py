"""Finds, in a report's logs, one check's output while it failed and after it passed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from resolverd.fixes.checks.only_inside import OUTSIDE

_BEGINS = re.compile(r"--- (?P<label>(?:check [^,:]+|verify|reproduce)(?:, (?P<stage>[^:]+))?): (?P<command>.*)")
_MAX_LINES = 120


@dataclass(frozen=True, slots=True)
class CheckOutput:
    command: str
    stage: str
    # How the command ended, as in "exited 1".
    result: str
    text: str

    @property
    def passed(self) -> bool:
        return self.result.startswith("exited 0")


def before_and_after(log: Iterable[str]) -> tuple[CheckOutput, CheckOutput | None] | None:
    """Returns a failing run, and the same command's last run that passed, else its last other run, if any."""
    outputs = [each for each in _outputs(log) if each.stage != OUTSIDE]
    pairs = []
    for failing in (each for each in outputs if not each.passed):
        others = [each for each in reversed(outputs) if each.command == failing.command and each is not failing]
        pairs.append((failing, next((each for each in others if each.passed), next(iter(others), None))))
    return max(pairs, key=lambda pair: (bool(pair[1] and pair[1].passed), bool(pair[0].text)), default=None)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [cut: {len(text) - most:,} more characters]"


def _outputs(log: Iterable[str]) -> Iterator[CheckOutput]:
    begun: re.Match[str] | None = None
    lines: list[str] = []
    for line in log:
        if found := _BEGINS.fullmatch(line):
            begun, lines = found, []
        elif begun and line.startswith(closing := f"--- {begun['label']} "):
            result, _, remark = line.removeprefix(closing).partition(": ")
            cut = [f"[{len(lines) - _MAX_LINES:,} earlier lines are in the log]"] if len(lines) > _MAX_LINES else []
            text = "\n".join([*cut, *(shortened(each, 1000) for each in lines[-_MAX_LINES:]), remark]).strip("\n")
            command = "the recipe's own check" if "$_RESOLVERD_PYTHON" in begun["command"] else begun["command"]
            yield CheckOutput(command, begun["stage"] or "", result, text)
            begun = None
        else:
            lines.append(line)
