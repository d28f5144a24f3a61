"""The kinds of row that open an error, and how much each says about why a run failed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from resolverd.triage.general.places import FILE, LINE, PLACE, Place, place_of, pointed_at
from resolverd.triage.general.rows import Row
from resolverd.triage.general.wording import complains, counts_none, is_aside, is_footer, is_warning, mentions_failure
from resolverd.triage.model import ERROR, UNKNOWN_TOOL


class Weight(IntEnum):
    # Says that something failed, and not what: `make: *** [all] Error 2`.
    FOOTER = 1
    # Has a word of failure somewhere.
    MENTION = 2
    # Begins as an error does: `Cannot connect to the daemon`.
    COMPLAINT = 3
    # Is logged at the level of an error.
    LOGGED = 4
    # Calls itself an error, or has an error's code.
    LABELLED = 5
    # A crash, a failed test, or an error at a place in the source.
    FAULT = 6


@dataclass(frozen=True, slots=True)
class Heading:
    weight: Weight
    # Empty when the rows below have it.
    message: str
    tool: str = UNKNOWN_TOOL
    code: str | None = None
    place: Place | None = None
    test: str | None = None


@dataclass(frozen=True, slots=True)
class _Kind:
    weight: Weight
    # Its groups are named after a heading's fields. Without `message`, the whole row is the message.
    pattern: str
    tool: str = UNKNOWN_TOOL
    # Lines of this shape are often harmless, so this one must also have a word or a level of failure.
    must_complain: bool = False


_REST = r"\s*+(?P<message>.*)"
_NONE = "(?P<message>)$"
_CROSS = r"[\u2718\u2716\u2717\u00d7\u2a2f\u274c]"
_TYPE = r"(?P<code>(?:[\w$]++(?:\.|::|\\))*+(?:[A-Z][\w$]*)?(?:Error|Exception|Failure|Throwable))"
_THROWN = (
    r"(?:Uncaught |Unhandled [Ee]xception[.:] |Exception in thread \"[^\"]*+\" |Caused by: |---> |\[cause\]: "
    rf"|\[!\] (?:\(plugin [^)]*+\) )?|{_CROSS} |\[)?"
)
_SYSTEM_ERROR = (
    r"(?:command )?not found|[Nn]o such file or directory|[Pp]ermission denied|Operation not permitted|bad interpreter"
    r"|[Cc]onnection refused|[Aa]ddress already in use|No space left|Read-only file system|(?:Is|Not) a directory"
    r"|unbound variable|[Ss]yntax error|Exec format error|error while loading|No module named|can't open|cannot \w"
)
_REMARK = re.compile(r"[\d)\]]:? (?:-+ )?(?i:note|info|hint|help|warning)\b")
_FRAME_ONLY = re.compile(r"\d:in | \+0x")
_FAILED_TESTS = (
    _Kind(Weight.FAULT, rf"--- FAIL: (?P<test>\S++) \(.*{_NONE}", "go"),
    _Kind(Weight.FAULT, rf"(?:Failed|X) (?P<test>\w\S*+.*?) \[[<\d][\w .]*+\]{_NONE}", "dotnet"),
    _Kind(Weight.FAULT, rf"(?!Tests run)(?P<test>\S++) .*<<< (?:FAILURE|ERROR)!{_NONE}", "java"),
    _Kind(Weight.FAULT, rf"(?P<test>[\w.$]++ > .+) FAILED{_NONE}", "java"),
    _Kind(Weight.FAULT, rf"(?P<test>[\w:]++#test_\S++) \[{PLACE}\]?:{_NONE}", "ruby"),
)
# The first that matches a row decides.
_KINDS = (
    *_FAILED_TESTS,
    _Kind(Weight.FAULT, rf"thread '.*?' (?:\(\d++\) )?panicked at (?:'(?P<message>.*)', )?{PLACE}:?$", "rust"),
    _Kind(Weight.FAULT, r"(?:panic:|thread '.*?' (?:\(\d++\) )?(?:panicked|has overflowed))"),
    _Kind(Weight.FAULT, rf"{FILE}:{LINE}:in [`'][^']*+': (?P<message>.*?)(?: \((?P<code>[A-Z][\w:]++)\))?$", "ruby"),
    _Kind(Weight.FAULT, rf"(?:PHP )?(?:Fatal|Parse) error: ++(?P<message>.*) in {FILE}(?::| on line ){LINE}$", "php"),
    _Kind(
        Weight.FAULT, r"(?:\S++ ){0,3}(?:undefined (?:reference to|symbol:)|multiple definition of) |Undefined symbols "
    ),
    _Kind(Weight.FAULT, rf"terminate called after throwing an instance of '(?P<code>[^']++)'{_NONE}"),
    _Kind(Weight.FAULT, rf"CMake Error at {PLACE}[^:]*+:{_REST}"),
    _Kind(Weight.FAULT, r"\*\* \((?P<code>[A-Z][\w.]++)\) (?P<message>.*)"),
    _Kind(Weight.LABELLED, r"(?P<code>ERR_PNPM_\w++)\s++(?P<message>.*)", "pnpm"),
    _Kind(Weight.LABELLED, rf"code (?P<code>(?!ELIFECYCLE)[A-Z][A-Z\d_]++){_NONE}", "npm", must_complain=True),
    _Kind(Weight.LABELLED, r"(?P<code>YN\d{4}): \W*+(?P<message>.*)", "yarn", must_complain=True),
    _Kind(Weight.FAULT, rf"(?P<message>{_TYPE}) at {PLACE}$", "java"),
    _Kind(Weight.LABELLED, r"\^[-^]++ (?P<code>[A-Z]++\d++)(?: \(\w++\))?: (?P<message>.*)"),
    _Kind(Weight.LABELLED, rf"{_THROWN}{_TYPE}(?: \[(?P<detail>\w++)\]| \(\w++\))?(?::(?!:){_REST}|$)"),
    _Kind(Weight.LABELLED, rf"(?=Exception in|Unhandled [Ee]|Caused by: \w++\.){_THROWN}(?P<code>[\w.$]++):?{_REST}"),
    _Kind(Weight.LABELLED, rf"\* What went wrong:{_NONE}"),
    _Kind(
        Weight.LABELLED, rf"(?:{_CROSS} )?(?:\[ERROR\]|(?i:(?:fatal )?error|fatal)(?:\[(?P<code>[\w/-]++)\])?:){_REST}"
    ),
    _Kind(Weight.LABELLED, r"(?:\S++ ?: )?(?:fatal )?error (?P<code>[A-Z]++\d++) ?: (?P<message>.*)"),
    _Kind(Weight.FAULT, rf"{PLACE}: \*\*\* (?P<message>.*)"),
    _Kind(Weight.FAULT, rf"(?:[\w./-]++: )?{PLACE}:? ++(?P<message>\S.*)", must_complain=True),
    _Kind(Weight.FAULT, rf"{FILE}:{LINE}:(?P<column>\d{{1,9}}+) ++(?P<message>\S*[A-Z/]\S*[\d/].*)"),
    _Kind(Weight.FAULT, rf"(?P<message>.+) at {FILE} line {LINE}(?:\.$|, )"),
    _Kind(Weight.LABELLED, r"(?:[^\s:]++:? ){1,3}(?i:fatal error|error|fatal):(?: |$)|\S++ \*\*\* \w"),
    _Kind(Weight.LABELLED, rf"(?:[^:]++: ){{1,4}}(?:{_SYSTEM_ERROR})|.{{1,200}} is not recognized as "),
    _Kind(
        Weight.LABELLED, r"E: |error (?!\w+ing\b)\S|(?:\S++ )?Error response from|CONFLICT \(|! \[(?:remote )?rejected"
    ),
    _Kind(Weight.LABELLED, r"(?:.{0,200} )?(?:Segmentation fault|Bus error|Killed(?:$|: 9|  )|\(core dumped\))"),
    _Kind(Weight.LABELLED, r"\S++: .{0,200}Assertion .* failed|==\d++== ?ERROR|(?:ERROR|FATAL|CRITICAL)\b(?! in )"),
    _Kind(Weight.LOGGED, r"x [A-Z]|not ok (?!.*# TODO)", must_complain=True),
    _Kind(Weight.COMPLAINT, r"go: (?!\w+ing |added|upgraded|downgraded|removed|found|to add)"),
    _Kind(Weight.COMPLAINT, r".*(?:[a-z] (?:could not|cannot) be |version solving failed)"),
    _Kind(Weight.LOGGED, rf"(?:{_CROSS}|\[!\]) ++(?P<message>\w.*)|.{{0,80}}\blevel=(?:error|fatal)\b"),
    _Kind(
        Weight.COMPLAINT,
        r"(?:[\w./\[\]-]++: ){0,3}(?i:cannot|can't|could ?n[o']t|unable to|failed to|error \w++|no such|invalid|unknown"
        r"|unrecognized|missing|permission denied)|[a-z][\w.-]*+: ",
        must_complain=True,
    ),
)
_COMPILED = [(kind, re.compile(kind.pattern)) for kind in _KINDS]


def headings_of(rows: Sequence[Row]) -> Iterator[Heading | None]:
    """The heading that each row is, if any. What is indented under a warning is a part of that warning."""
    warning: Row | None = None
    for row in rows:
        heading = _heading_of(row)
        is_part = warning is not None and bool(row.text) and row.indent > warning.indent
        yield None if is_part and heading and heading.weight <= Weight.COMPLAINT else heading
        warning = warning if is_part else row if is_warning(row) else None


def _heading_of(row: Row) -> Heading | None:
    if not row.text or is_warning(row) or row.text.startswith("at "):
        return None
    is_bad = row.level == ERROR or complains(row.text)
    for kind, pattern in _COMPILED:
        if (is_bad or not kind.must_complain) and (found := pattern.match(row.text)):
            place = place_of(found)
            if place or "file" not in pattern.groupindex:
                return None if _is_harmless(row, kind, place) else _heading(row, kind, found, place)
    if is_aside(row) or pointed_at(row.text):
        return None
    if is_footer(row.text):
        # A closing count of no failures has the same form as one of several.
        return Heading(Weight.FOOTER, row.text) if is_bad or not counts_none(row.text) else None
    if row.level == ERROR:
        return Heading(Weight.LOGGED, row.text)
    return Heading(Weight.MENTION, row.text) if is_bad and mentions_failure(row.text) else None


def _is_harmless(row: Row, kind: _Kind, place: Place | None) -> bool:
    if place:
        return kind.must_complain and bool(_REMARK.search(row.text) or _FRAME_ONLY.search(row.text))
    return is_aside(row)


def _heading(row: Row, kind: _Kind, found: re.Match[str], place: Place | None) -> Heading:
    fields = found.groupdict()
    message = fields.get("message")
    if message is None:
        message = "" if place or fields.get("code") else found.string
    elif message and not (place or fields.get("code") or "[ERROR]" in row.text) and row.text[0].isalpha():
        message = row.text  # The label stays where it is all that marks the line as an error.
    code = fields.get("detail") if fields.get("code") == "Error" and fields.get("detail") else fields.get("code")
    if not place and any(map(is_footer, (fields.get("message") or message, code or ""))):
        return Heading(Weight.FOOTER, found.string)
    weight = max(kind.weight, Weight.LOGGED) if row.level == ERROR else kind.weight
    return Heading(weight, message, kind.tool, code, place, fields.get("test"))
