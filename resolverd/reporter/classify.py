"""A category and a severity for a report that was given none, from the words of its error."""

import re

# The first that fits. An MCP, API or database error is one whatever it goes on to quote.
_CATEGORIES = (
    (
        "runtime",
        r"\b(?:mcp|api|database|db|sql|http) (?:error|call|request|tool|query|connection|returned|responded)"
        r"|\b(?:HTTP|status(?: code)?) [45]\d\d|\bECONN|\bETIMEDOUT|(?:Operational|Integrity|Programming)Error"
        r"|SQLSTATE|no such (?:table|column)|\b(?:relation|column) \S+ does not exist"
        # JavaScript calls bad data a SyntaxError.
        r"|in JSON at position|is not valid JSON|end of JSON input|cannot read propert",
    ),
    (
        "build",
        r"\bTS\d{4}|compil(?:e|ing|ation)|cannot find (?:module|package|name)|module[ _]?not[ _]?found|no module named"
        r"|(?:can't|cannot|could not|failed to|unable to) resolve (?!dependenc|host)|ImportError"
        r"|module resolution|unresolved (?:import|reference)|error\[E\d{4}|does not exist on type|no exported member"
        r"|Syntax ?Error|\bbuild (?:fail|error|exited|broke|is broken)|failed to build"
        r"|type error|is not assignable|undefined reference|\b(?:tsc|eslint|webpack|vite|mypy|ruff)\b",
    ),
    (
        "test",
        r"AssertionError|assertion fail|\btests? (?:suite )?fail|\bexpect\(|::test_|\b(?:pytest|jest|vitest)\b"
        r"|\d failed, \d+ passed|(?-i:^FAIL )",
    ),
    (
        "dependency",
        r"ERESOLVE|ETARGET|dependenc(?:y|ies)|version (?:conflict|mismatch)|lock ?file|No matching (?:version|distrib)"
        r"|is not installed",
    ),
    (
        "configuration",
        r"env(?:ironment)?[ _]var|\.env\b|(?<![\w/])(?:mis)?config(?:uration|ured)?\b|[a-z]config\b|is not set\b"
        r"|(?-i:KeyError: '[A-Z][A-Z0-9_]+')|missing (?:api.key|credential|setting)",
    ),
)
_SEVERITIES = (
    (
        "critical",
        r"crash|segmentation fault|segfault|SIGSEGV|core dumped|out of memory|\bpanic|(?-i:FATAL)"
        r"|\bfatal error(?!: \S+ No such)|\bXSS\b|auth\w* bypass"
        r"|(?<!non-)(?<!non )(?<!not )\bcritical\b(?! dependency)|(?:losing|loss of) (?:\w+ )?data"
        r"|data loss|data (?:was )?lost|lost data|corrupt|security|vulnerab"
        r"|\bCVE-\d|(?:sql|command|code) injection|breach|leak(?:ed|s) (?:secret|cred)",
    ),
    # What stops the work does so even if it mentions a warning or a deprecation.
    ("high", r"(?<!non-)(?<!non )(?<!not )(?<!n't )(?<!not a )\bblock(?:s|er|ing)\b|\bbuild failed|failed to compile"),
    (
        "low",
        r"deprecat|cosmetic|\btypo\b|misalign|would be reformatted|code style|\bminor (?!version)|formatting issue",
    ),
    ("high", r"\A\W*(?:\w*Error|UnhandledPromiseRejection\w*):(?!.*(?:intermittent|flaky|no[nt].?blocking))"),
    (
        "medium",
        r"no[nt].?(?:blocking|critical|fatal)|(?:n't|not) block|warning|intermittent|flaky|\bslow|falling back|degraded"
        r"|(?<!no )workaround",
    ),
    ("high", r"blocked|cannot|can't|could not|unable|fail|fatal|refused|denied|not found|missing|error|exception"),
)
# A module called './security' says nothing of the error.
_NAMES = re.compile(r"""(?<!\w)['"`][^'"`\s]{1,200}['"`]|(?<!\S)\S{0,200}/\S{1,200}""")


def category_of(message: str, trace: str) -> str:
    return _first(_CATEGORIES, message) or _first(_CATEGORIES[:4], _NAMES.sub(" ", trace)) or "runtime"


def severity_of(message: str, category: str) -> str:
    return _first(_SEVERITIES, _NAMES.sub(" ", message)) or ("high" if category in ("build", "test") else "medium")


def _first(kinds: tuple[tuple[str, str], ...], text: str) -> str | None:
    return next((name for name, pattern in kinds if re.search(pattern, text[:5000], re.IGNORECASE)), None)
