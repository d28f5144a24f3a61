"""From a report's logs: one command's output while it failed, and once it passed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_BEGINS = re.compile(r"--- (?P<label>(?:check [^,:]+|verify|reproduce)(?:, (?P<stage>[^:]+))?): (?P<command>.*)")
_MOST_LINES = 120


@dataclass(frozen=True, slots=True)
class CheckOutput:
    command: str
    stage: str
    # As in "exited 1".
    result: str
    text: str

    @property
    def passed(self) -> bool:
        return self.result.startswith("exited 0")


def before_and_after(log: Iterable[str]) -> tuple[CheckOutput, CheckOutput | None] | None:
    """The second is its last run that passed, else its last run, if there was another."""
    outputs = list(_outputs(log))
    pairs = []
    for failing in (each for each in outputs if not each.passed):
        others = [each for each in reversed(outputs) if each.command == failing.command and each is not failing]
        pairs.append((failing, next((each for each in others if each.passed), next(iter(others), None))))
    return max(pairs, key=lambda pair: (bool(pair[1] and pair[1].passed), bool(pair[0].text)), default=None)


def _outputs(log: Iterable[str]) -> Iterator[CheckOutput]:
    begun: re.Match[str] | None = None
    lines: list[str] = []
    for line in log:
        if found := _BEGINS.fullmatch(line):
            begun, lines = found, []
        elif begun and line.startswith(closing := f"--- {begun['label']} "):
            result, _, said = line.removeprefix(closing).partition(": ")
            cut = [f"[{len(lines) - _MOST_LINES:,} earlier lines are in the log]"] if len(lines) > _MOST_LINES else []
            text = "\n".join([*cut, *(each[:1000] for each in lines[-_MOST_LINES:]), said]).strip("\n")
            command = "the recipe's own check" if "$_RESOLVERD_PYTHON" in begun["command"] else begun["command"]
            yield CheckOutput(command, begun["stage"] or "", result, text)
            begun = None
        else:
            lines.append(line)
