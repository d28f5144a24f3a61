"""The raw lines to show when no reader explains a log's failure."""

import re

from resolverd.triage.model import Parsed

_CRASH = re.compile(
    r"Traceback \(most recent|FATAL ERROR|Fatal Python error|Segmentation fault|core dumped|out of memory|\bKilled$"
    r"|\bpanic(?:ked at|:)|Oops! Something went wrong|INTERNAL ?ERROR|: (?:command )?not found$|^Node\.js v\d"
)
# Task runners print some of these after every ordinary error, too.
_FAILURE = re.compile(
    rf"{_CRASH.pattern}|npm (?:error|ERR!)|ELIFECYCLE|\*\*\* |\bnot ok \d|exit(?:ed with)? (?:code|status):? [1-9]"
    r"|(?<![\w/-])(?:\w*Error|\w*Exception|error|ERROR|fatal|FATAL)(?: ?\[\w+\])?:"
    r"|(?<!\b0 )\b(?:FAIL(?:ED|URE)?|[Ff]ailed)\b|^\s*\d+\) \w"
)
# Closing counts, whose wording changes with the numbers.
_TOTALS = re.compile(
    r"\d failed|Failed (?:Tests|Suites) \d|failures=\d|errors=\d|^\s*Failed: +\S+#|npm (?:error|ERR!)|ELIFECYCLE"
)
_SUCCESS = re.compile(
    r"(?i:built in|compiled successfully|\bsuccess|succeeded|\bpassed|\bdone in|\b0 errors|no issues|already formatted)"
)
_PASSED = re.compile(r"^\W*(?:[\u2713\u2714\u221a]|ok |PASS)| PASSED\b")
_AROUND, _LAST = 12, 12


def unexplained(parsed: Parsed) -> list[str]:
    """The lines that speak of a failure, and that no reader took."""
    lines = (line[:300] for line in parsed.unread)
    return [line for line in lines if _FAILURE.search(line) and not _PASSED.search(line) and not _TOTALS.search(line)]


def raw_excerpt(parsed: Parsed) -> list[str]:
    lines = [line[:300] for line in parsed.unread[-200:] if line.strip()]
    pattern = _CRASH if parsed.errors else _FAILURE
    hit = next((at for at, line in enumerate(lines) if pattern.search(line) and not _PASSED.search(line)), None)
    if hit is None:
        is_explained = parsed.diagnostics or parsed.totals or any(map(_SUCCESS.search, lines))
        # npm echoes the script that it runs, and a compiler that is content adds nothing.
        is_silent = all(line.lstrip().startswith(("> ", "$ ")) for line in lines) and len(lines) <= 4
        return [] if is_explained or is_silent else lines[-_LAST:]
    start = max(hit - 3, 0)
    if len(lines) - start <= _AROUND + _LAST:
        return lines[start:]
    between = len(lines) - start - _AROUND - _LAST
    return [*lines[start : start + _AROUND], f"[{between} lines left out]", *lines[-_LAST:]]
