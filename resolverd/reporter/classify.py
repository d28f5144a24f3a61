"""A category and a severity for a report that was given none, from the words of its error."""

import re

# The first that fits. An MCP, API or database error is one whatever it goes on to quote.
_CATEGORIES = (
    ("runtime", r"\b(?:mcp|api|database|sql|http) (?:error|call|request)|\bHTTP [45]\d\d|\bECONN|\bETIMEDOUT"),
    (
        "build",
        r"\bTS\d{4}|compil(?:e|ing|ation)|cannot find (?:module|package|name)|module ?not ?found|no module named"
        r"|(?:can't|cannot|could not|failed to) resolve (?!dependenc|host)|ImportError"
        r"|Syntax ?Error|\bbuild (?:failed|error)"
        r"|type error|is not assignable|undefined reference|\b(?:tsc|eslint|webpack|vite|mypy|ruff)\b",
    ),
    ("test", r"AssertionError|assertion fail|\btests? (?:suite )?fail|\bexpect\(|::test_|\b(?:pytest|jest|vitest)\b"),
    (
        "dependency",
        r"ERESOLVE|ETARGET|dependenc(?:y|ies)|version (?:conflict|mismatch)|lock ?file|No matching (?:version|distrib)",
    ),
    (
        "configuration",
        r"env(?:ironment)?[ _]var|\.env\b|config(?:uration)?\b|is not set\b|(?-i:KeyError: '[A-Z][A-Z0-9_]+')",
    ),
)
_SEVERITIES = (
    (
        "critical",
        r"crash|segmentation fault|segfault|SIGSEGV|core dumped|out of memory|\bpanic|(?-i:FATAL)"
        r"|data loss|data (?:was )?lost|lost data|corrupt|security|vulnerab"
        r"|\bCVE-\d|(?:sql|command|code) injection|breach|leak(?:ed|s) (?:secret|cred)",
    ),
    ("low", r"deprecat|cosmetic|\btypo\b|misalign|would be reformatted|code style"),
    ("medium", r"non-?blocking|warning|intermittent|flaky|\bslow|falling back|degraded"),
    ("high", r"block(?:s|ed|ing)|cannot|can't|could not|unable|fail|refused|denied|not found|missing|error|exception"),
)
# A module called './security' says nothing of the error.
_NAMES = re.compile(r"""(?<!\w)['"`][^'"`\s]{1,200}['"`]|(?<!\S)\S{0,200}/\S{1,200}""")


def category_of(message: str, trace: str) -> str:
    return _first(_CATEGORIES, message) or _first(_CATEGORIES[:4], _NAMES.sub(" ", trace)) or "runtime"


def severity_of(message: str, category: str) -> str:
    return _first(_SEVERITIES, _NAMES.sub(" ", message)) or ("high" if category in ("build", "test") else "medium")


def _first(kinds: tuple[tuple[str, str], ...], text: str) -> str | None:
    return next((name for name, pattern in kinds if re.search(pattern, text[:5000], re.IGNORECASE)), None)
