"""Root causes that produce many diagnostics, and how to tell which one a diagnostic comes from."""

import posixpath
import re
from dataclasses import dataclass
from enum import StrEnum

from resolverd.triage.model import ERROR, Diagnostic


class CauseKind(StrEnum):
    SYNTAX = "syntax"
    MODULE = "missing-module"
    TYPINGS = "missing-types"
    EXPORT = "missing-export"
    NAME = "undefined-name"
    MEMBER = "missing-member"
    EXCEPTION = "shared-exception"


@dataclass(frozen=True, slots=True)
class Cause:
    kind: CauseKind
    subject: str
    # What the subject was looked for in: a module or a type.
    owner: str = ""

    @property
    def is_local(self) -> bool:
        """Whether the module is one of the project's files, rather than a package."""
        return self.owner == _LOCAL


_LOCAL = "."
_QUOTED = r"""['"`]{1,2}(?P<%s>[^'"`\n]{1,300})['"`]{1,2}"""
_SUBJECT, _OWNER = _QUOTED % "subject", _QUOTED % "owner"
_NO_MODULE = (
    r"Cannot find (?:module|package)|Can't resolve|Could not resolve|ailed to resolve import"
    r"|[Nn]o module named|stub for module named|Unable to resolve path to module"
)
_PATTERNS = {
    CauseKind.TYPINGS: (
        r"`npm i --save-dev (?P<subject>@types/[\w.-]+)`",
        rf"(?:declaration file for module|type definition file for|stubs not installed for) {_SUBJECT}",
    ),
    CauseKind.MODULE: (rf"(?:{_NO_MODULE}) {_SUBJECT}",),
    CauseKind.EXPORT: (
        rf"{_OWNER} has no exported member (?:named )?{_SUBJECT}",
        rf"{_SUBJECT} is not exported by {_OWNER}",
        rf"cannot import name {_SUBJECT} from {_OWNER}",
        rf"export {_SUBJECT} \(.{{0,200}}\) was not found in {_OWNER}",
    ),
    CauseKind.NAME: (rf"(?:Cannot find name(?:space)?|Undefined name) {_SUBJECT}", rf"{_SUBJECT} is not defined"),
    CauseKind.MEMBER: (
        rf"Property {_SUBJECT} (?:does not exist on|is missing in type .* but required in) type {_OWNER}",
        rf"^(?!Item |'NoneType')(?:[Mm]odule )?{_OWNER} (?:object )?has no attribute {_SUBJECT}",
    ),
}
_COMPILED = [(kind, re.compile(pattern)) for kind, patterns in _PATTERNS.items() for pattern in patterns]
_SYNTAX_CODE = re.compile(
    r"TS1(?:00[2359]|01[01]|068|109|110|12[678]|13[1-8]|16[01]|185|38[12]|43[45]|472)|TS1700[28]"
    r"|syntax|invalid-syntax|E999|PARSE_ERROR|SyntaxError|IndentationError|TabError"
)
_SYNTAX_TEXT = re.compile(
    r"Parsing error|Module parse failed|SyntaxError|Expected .{1,30} but found|Expression expected"
)
# Complaints about untyped values. Everything imported from a missing module is untyped.
_UNTYPED = re.compile(
    r"TS(?:700[56]|7019|7026|7031|7034|18046|2347|2571|2875)|@typescript-eslint/no-unsafe-.*"
    r"|no-any-return|no-any-unimported|untyped-decorator"
)


def cause_of(diagnostic: Diagnostic, is_test: bool) -> Cause | None:
    if diagnostic.severity != ERROR:
        return None
    text = diagnostic.headline[:400]
    if diagnostic.path and (
        _SYNTAX_CODE.fullmatch(diagnostic.code or "") or (not is_test and _SYNTAX_TEXT.search(text))
    ):
        return Cause(CauseKind.SYNTAX, diagnostic.path)
    for kind, pattern in _COMPILED:
        if found := pattern.search(text):
            if kind is CauseKind.MODULE:
                return _module(found["subject"], diagnostic)
            if kind is CauseKind.EXPORT:
                return Cause(kind, found["subject"], _module(found["owner"], diagnostic, whole=True).subject)
            return Cause(kind, found["subject"], found.groupdict().get("owner", ""))
    if is_test and diagnostic.code and diagnostic.line:
        return Cause(CauseKind.EXCEPTION, diagnostic.code, f"{diagnostic.path}:{diagnostic.line}")
    return None


def follows_from(diagnostic: Diagnostic, cause: Cause) -> bool:
    """Whether a diagnostic, in a file where the cause shows, is probably only its effect."""
    if cause.kind is CauseKind.SYNTAX:
        return diagnostic.code is None or diagnostic.code.startswith("TS1")
    is_import = cause.kind in (CauseKind.MODULE, CauseKind.TYPINGS, CauseKind.EXPORT)
    return is_import and bool(_UNTYPED.fullmatch(diagnostic.code or ""))


def _module(name: str, diagnostic: Diagnostic, *, whole: bool = False) -> Cause:
    """The cause for a missing module, named alike from whichever folder it was imported."""
    if name.startswith(("./", "../")):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(diagnostic.path or ""), name))
        return Cause(CauseKind.MODULE, re.sub(r"\.[cm]?[jt]sx?$", "", path), _LOCAL)
    if whole or name.startswith(("/", "@/", "~/", "#")):
        return Cause(CauseKind.MODULE, name, _LOCAL)
    return Cause(CauseKind.MODULE, "/".join(name.split("/")[: 2 if name.startswith("@") else 1]))
