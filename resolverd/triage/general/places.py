"""Finds a file and line in a row: a stack frame, a pointer to source, or a mention in a sentence."""

import re
from dataclasses import dataclass

from resolverd.triage.paths import is_file

# Only an absolute path may hold spaces, since nothing else shows where it begins.
FILE = (
    r"(?P<file>(?:(?:file://)?(?:/?[A-Za-z]:)?[/\\][^:]{0,300}?|[^\s:]{0,300}?)"
    r"(?:\.[A-Za-z]\w{0,11}+|Makefile|Dockerfile|Gemfile|Rakefile))"
)
LINE = r"(?P<line>\d{1,9}+)"
_COLUMN = r"(?P<column>\d{1,9}+)"
# a.c:1, a.c:1:2, A.java:[1,2], a.cs(1,2), a.js (1:2), a.kt: (1, 2), a.sh: line 1
PLACE = rf"{FILE}(?::\[?|:? ?\(|:? line |: (?=\d++: )){LINE}(?:(?::|, ?){_COLUMN})?[\])]?"

_FRAMES = [
    (language, re.compile(pattern))
    for language, pattern in (
        (
            "java",
            rf"at (?:\S*/)?(?P<owner>[\w$.<>]++)[^(]*+\((?P<file>[\w$-]++\.(?:java|kt|scala|groovy|clj)):{LINE}\)",
        ),
        ("dotnet", rf"at .+? in {FILE}:line {LINE}"),
        ("javascript", rf"(?:at|\u276f) (?:async )?(?:[^(]*? \()?{FILE}(?:\?[^:]*+)?:{LINE}:{_COLUMN}\)?(?: \{{)?$"),
        ("ruby", rf"(?:from )?{FILE}:{LINE}:in "),
        ("go", rf"{FILE}:{LINE} \+0x"),
        ("php", rf"#\d++ {FILE}\({LINE}\)"),
    )
]
_BARE = re.compile(rf"{PLACE}(?:-\d++)?:?$")
_POINTERS = [
    _BARE,
    re.compile(rf"(?:(?:-->|[\u250c\u256d,][\u2500-]++\[?|at|[Ff]ile:|Error Trace:|\(\w++ [\d.]++\))\s*+){PLACE}"),
    re.compile(rf"on {FILE} line {LINE}"),
    re.compile(rf"{FILE} {LINE}:{_COLUMN}  "),
]
_HEADERS = [_BARE, re.compile(rf"""(?:\w++ file|File|In) ['"]?{FILE}['"]?,? line:? {LINE}""")]
_MENTIONS = [
    re.compile(rf"""(?:^|(?<=[\s(\['"]))(?![(\['"])(?=\S*[.f])(?!/\S* ){PLACE}(?![\w.]\w)"""),
    re.compile(rf"""\b(?:in|at) ['"]?{FILE}['"]?,? (?:on )?line {LINE}"""),
]
_LIBRARY = re.compile(
    r"node_modules|(?:site|dist)-packages|[/\\][Ll]ib[/\\]python|Python\d++[/\\][Ll]ib|^<|^internal/|/gems/|/lib/ruby/"
    r"|/vendor/|^/rustc/|/\.cargo/|/pkg/mod/|/src/(?:pkg/)?(?:runtime|testing|reflect)/\w++\."
    r"|^/usr/(?:share|lib|local/go)/|/corepack/"
)
_LIBRARY_CLASS = re.compile(
    r"(?:javax?|jdk|sun|com\.sun|kotlinx?|scala|groovy|android|junit|jakarta|io\.netty"
    r"|com\.(?:google|fasterxml|android)"
    r"|org\.(?:junit|opentest4j|assertj|hamcrest|mockito|testng|apache|gradle|springframework|hibernate|codehaus))\."
)


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    line: int
    column: int | None = None
    # Set for a stack frame.
    language: str | None = None
    is_library: bool = False


def place_of(found: re.Match[str] | None, language: str | None = None) -> Place | None:
    fields = found.groupdict() if found else {}
    if not (file := fields.get("file")) or not fields.get("line"):
        return None
    if language != "python" and not is_file(file.removeprefix("file://")):
        return None
    is_library = bool(_LIBRARY.search(file) or _LIBRARY_CLASS.match(fields.get("owner", "")))
    column = int(fields["column"]) if fields.get("column") else None
    return Place(file, int(fields["line"]), column, language, is_library)


def pointed_at(text: str) -> Place | None:
    """The place in a row under an error: a stack frame, or a pointer to the source."""
    frames = (place_of(pattern.match(text), language) for language, pattern in _FRAMES)
    return next(filter(None, frames), None) or _first(text, _POINTERS)


def announced(text: str) -> Place | None:
    """The place in a row that may stand above an error."""
    return _first(text, _HEADERS)


def mentioned(text: str) -> Place | None:
    return next(filter(None, (place_of(pattern.search(text[:400])) for pattern in _MENTIONS)), None)


def _first(text: str, patterns: list[re.Pattern[str]]) -> Place | None:
    return next(filter(None, (place_of(pattern.match(text)) for pattern in patterns)), None)
