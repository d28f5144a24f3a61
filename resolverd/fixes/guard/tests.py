"""Whether an edit to an existing test file could make its tests ask for less. Adding to it is welcome."""

import re
from collections import Counter

from resolverd.fixes.change import FileChange
from resolverd.fixes.guard.python_tests import parse_python, python_weakening
from resolverd.util.text import one_line

# Matched with strings taken out, so that xit("name", ...) reads as "xit(,".
_SKIP = re.compile(
    r"(?:@|\b(?:mark|pytest|unittest|self|this|t|it|test|describe|context|suite)\.(?:\w+\.)?)"
    r"(?:skip\w*|Skip\w*|xfail|expectedFailure|importorskip|only|todo|failing|fails|Disabled|Ignore)\b"
    r"|\b(?:SkipTest|pytestmark|__test__)\b|\b(?:skip|only|todo): *true"
    r"|^\s*(?:[xf](?:it|describe|test)\(,|skip\b *$)|#\[ignore"
)
_FOCUS = re.compile(r"""\b(?:it|test|describe)\.only\b|^\s*f(?:it|describe)\(['"`]""", re.MULTILINE)
_IMPORT = re.compile(r"\s*(?:import\b|use |(?:const|let|var) .*= *require\()")
_STRING_OR_COMMENT = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`|//[^\n]*+|(?<!\S)# [^\n]*+|/\*.*?\*/"""
    r"|(?:(?<=[(,=])|(?<=[,=] ))/(?![*/])(?:[^/\\\n]|\\.)++/",
    re.DOTALL,
)
_NEW_TEST = re.compile(r"\b(?:it|test|describe|func|fn|function|def|void)\b|=> *\{|\(\) *\{")
_ENCLOSES = re.compile(r"\b(?:try|if|while)\b")
_WAY_OUT = re.compile(r"^[\s{]*(?:if\b.*)?\b(?:return|continue|break)\b", re.MULTILINE)
_TAKES_OVER = re.compile(
    r"\bprocess\.exit\(|\bos\.Exit|^\s*exit\b|^\s*set \+e|\b(?:jest|vi)\.mock\(|\b(?:assert|expect)(?:\.\w+)? *=[^=>]"
    r"|^\s*if *\((?:false|0)\)",
    re.MULTILINE,
)


def weakening(file: FileChange) -> str | None:
    """Returns how the edit weakens the test file, if it does."""
    if file.old is None:
        return "focuses on its own tests, which skips the others" if _FOCUS.search(file.new or "") else None
    if file.new is None:
        return "deletes an existing test file"
    if skip := next((line for line in file.added if _SKIP.search(_code_of(line)) and line not in file.removed), None):
        return f"skips tests: {one_line(skip, 80)}"
    if file.path.endswith(".py") and (old := parse_python(file.old)) and (new := parse_python(file.new)):
        return python_weakening(old.body, new.body)
    return next(filter(None, (_hunk_weakening(removed, added) for removed, added in file.hunks)), None)


def inline_weakening(file: FileChange) -> str | None:
    """Returns how the edit weakens the tests inside a source file: Rust's, or Python's doctests."""
    if file.path.endswith(".rs") and "#[cfg(test)]" in (file.old or ""):
        old, new = ((text or "").partition("#[cfg(test)]")[2] for text in (file.old, file.new))
        return weakening(FileChange(file.path, old, new))
    if file.path.endswith(".py") and _doctests(file.old or "") - _doctests(file.new or ""):
        return "changes or removes a doctest"
    return None


def _hunk_weakening(removed: list[str], added: list[str]) -> str | None:
    # With no parser, all that is allowed is to add whole blocks of lines, and to extend an import.
    words = set(re.findall(r"[\w./@-]+", " ".join(added)))
    for line in filter(str.strip, removed):
        grown = _IMPORT.match(line) and words.issuperset(re.findall(r"[\w./@-]+", line))
        if not grown and line.strip(" \t,") not in (each.strip(" \t,") for each in added):
            return f"changes or removes a line of an existing test: {one_line(line, 80)}"
    before, code = (_code_of("\n".join(lines)) for lines in (removed, added))
    enclosed = before.strip() and len(_ENCLOSES.findall(code)) > len(_ENCLOSES.findall(before))
    if enclosed or _depth(code) != _depth(before) or "/*" in code or "`" in code:
        return "wraps existing tests in a new block or comment"
    if _TAKES_OVER.search(code) or (_WAY_OUT.search(code) and not _NEW_TEST.search(code)):
        return "adds a way around existing tests"
    return None


def _doctests(text: str) -> Counter[str]:
    return Counter(
        " ".join(example.split()) for example in re.findall(r">>> .*(?:\n(?!\s*(?:\"\"\"|'''|>>>|$)).*)?", text)
    )


def _code_of(text: str) -> str:
    return _STRING_OR_COMMENT.sub("", text)


def _depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
