"""Whether a failing test is about this report, or about some other bug. Nothing here reads a file."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from resolverd.fixes.proof.matching import COMMON_WORDS, cleaned, shares_message
from resolverd.reports.report import Report

_ERROR = re.compile(
    r"(?<![\w.])(?:\w+\.)*(?P<kind>[A-Z]\w*(?:Error|Exception|Warning)|Error|Exception)(?: \[\w+\])?: +(?P<said>\S.*)"
    r"|panicked at [^\n]{0,200}?:\d+:\d+:\s+(?P<panic>\S.*)"
)
_QUOTED = re.compile(r"""(?<!\w)(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|`([^`\n]{1,200})`)(?!\w)""")
_CALL = re.compile(r"\w\((.{1,300})\)")
_NAME = re.compile(r"(?P<before>[.`]|::|)(?<![\w-])(?P<name>[A-Za-z_]\w{1,80})(?P<after>[(`]?)")
_FRAME = re.compile(r", line \d+, in (\w+)|^\s*at (?:async )?(?:[\w$]+\.)*([\w$]+) ?\(", re.MULTILINE)
# The quoted name is all that tells two such errors apart.
_ABOUT_A_NAME = re.compile(r"attribute|propert|not defined|import|module|argument|not a function")
_FILLER = COMMON_WORDS | frozenset(
    """about after again all also any bad been before being broken bug but comes correct crash crashes does doesn each
    even every get gets give gives given got had how incorrect incorrectly instead internal into its just like make
    makes mcp more must never now off one only other out raise raised raises rather result results return returned
    returns right same see should show shows some still such than their them then there these they those though throw
    throws tool too two unexpected use used uses using value what where which why will without work works would wrong
    """.split()  # noqa: SIM905
)
_MOST_NAMES = 200


class Tie(Enum):
    FIRM = auto()
    # A person should look.
    WEAK = auto()
    NONE = auto()


@dataclass(frozen=True, kw_only=True)
class TieFacts:
    # How the tests failed on the old code.
    errors: Sequence[str]
    trace: str
    # Their ids and source, and the lines that the change adds to tests.
    test_source: str
    edited_functions: Sequence[str]
    edited_paths: Sequence[str]
    # Those of `names_in(report)` that the repo's source defines, spelt as it does.
    defined: Collection[str]


def tie_between(report: Report, facts: TieFacts, *, by_file: bool = True) -> Tie:
    if shown := [error for error in facts.errors if shows_the_error(report, error, facts.trace)]:
        # One message serves for many bugs: '1,200' and '5 USD' are both no number.
        values = [_quoted_in(said) for _, said in _errors_in(report)] or [[]]
        is_alike = any(all(_is_like_one_in(value, error) for value in own) for own in values for error in shown)
        return Tie.FIRM if is_alike and _is_in_place(report, facts) else Tie.WEAK
    if not has_error(report):
        return _by_description(report, facts, report.affected_files if by_file else ())
    # A test may meet the error where a command line or a server has caught it, and fail only on the outcome.
    is_about_it = _by_description(report, replace(facts, errors=()), affected_files=()) is Tie.FIRM
    return Tie.WEAK if is_about_it and _content_words(report.message) else Tie.NONE


def has_error(report: Report) -> bool:
    return bool(_errors_in(report))


def _is_in_place(report: Report, facts: TieFacts) -> bool:
    """Whether the function that the report blames is met at all. Any function may divide by zero."""
    frames = [name for each in _FRAME.findall(report.trace[:50_000]) if (name := "".join(each)) in facts.defined]
    # Python prints the innermost frame last, and the others first.
    innermost = frames[-1:] if ", line " in report.trace else frames[:1]
    named = {found["name"] for found in _NAME.finditer(report.message[:4000]) if found["after"] == "("}
    blamed = {*innermost} or named & {*facts.defined}
    met = re.findall(r"\w+", " ".join([facts.trace, facts.test_source, *facts.edited_functions]))
    return not blamed or not blamed.isdisjoint(met)


def shows_the_error(report: Report, error: str, trace: str) -> bool:
    """Whether a test failed with the report's error. Its values may differ, as the test may use others."""
    if not (reported := _errors_in(report)):
        # Without their values, the messages of any two assertions are the same.
        is_generic = "Assertion" in report.message
        return shares_message(report, error) and (not is_generic or _values_in(report.message) <= _values_in(error))
    words = set(re.findall(r"\w+", error.lower()))
    for kind, said in reported:
        wording = set(re.findall(r"[a-z]+", _QUOTED.sub("", said).lower()))
        values = _quoted_in(said)
        has_values = all(value in error for value in values)
        # A wrapper may have renamed the exception, but then its message must say enough.
        is_of_kind = not kind or kind.lower() in words or (has_values and len(wording - COMMON_WORDS) > 2)
        if not is_of_kind or len(wording & words) < 0.7 * len(wording):
            continue
        if has_values:
            return True
        frames = {"".join(each) for each in _FRAME.findall(report.trace)}
        is_elsewhere = bool(frames) and not any(re.search(rf"\b{re.escape(each)}\b", trace) for each in frames)
        if wording and not is_elsewhere and not _ABOUT_A_NAME.search(said):
            return True
    return False


def names_in(report: Report) -> list[str]:
    """Returns the report's words that could name a function or a class."""
    words = (found["name"] for found in _NAME.finditer(_text_of(report)) if found["name"].lower() not in _FILLER)
    return list(dict.fromkeys(form for word in words for form in (word, word.removesuffix("s"))))[:_MOST_NAMES]


def _by_description(report: Report, facts: TieFacts, affected_files: Sequence[str]) -> Tie:
    text = _text_of(report)
    seen = "\n".join([facts.test_source, *facts.errors, *facts.edited_functions])
    tokens, stems = set(re.findall(r"\w+", seen)), _stems(seen)
    # Every test of a module names the module.
    modules = _stems(" ".join(facts.edited_paths))
    names = {found["name"] for found in _NAME.finditer(text) if _is_code(found)} & {*facts.defined}
    words = _content_words(report.message) - modules
    shared = words & stems
    has_value = any(value in seen if not value.isdigit() else value in tokens for value in _values_in(text))
    if inputs := [value for call in _CALL.findall(report.message) for value in _quoted_in(call)]:
        # The right function is not enough, since it may have two bugs.
        if any(_is_like_one_in(value, seen) for value in inputs) and (has_value or names & tokens or not names):
            return Tie.FIRM
        if len(shared - _stems(" ".join(names))) > 1:
            return Tie.FIRM
        return Tie.WEAK if names & tokens or has_value or shared or not names else Tie.NONE
    if names & tokens or has_value:
        return Tie.FIRM
    if names:
        return Tie.FIRM if len(shared) > 2 else Tie.WEAK if shared else Tie.NONE
    plain_names = _stems(" ".join(facts.defined)) & words
    if len(shared) > 1 or shared & plain_names or (shared and len(words) < 4):
        return Tie.FIRM
    files = {_stem_of_file(path) for path in affected_files}
    is_there = bool(files & {_stem_of_file(path) for path in facts.edited_paths})
    # A report that says next to nothing cannot be contradicted.
    is_vague = len(words) < 2 and not files and not _values_in(text)
    return Tie.FIRM if (is_there or is_vague) and not plain_names else Tie.WEAK


def _errors_in(report: Report) -> list[tuple[str, str]]:
    """Returns each error's type, which a panic lacks, and message. An assertion says only how a test ended."""
    for text in (report.message, report.trace):
        found = [(each["kind"] or "", each["said"] or each["panic"]) for each in _ERROR.finditer(cleaned(text))]
        if found:
            return [(kind, said[:300]) for kind, said in found[:20] if "assertion" not in f"{kind}{said[:9]}".lower()]
    return []


def _text_of(report: Report) -> str:
    frames = (f"{''.join(each)}()" for each in _FRAME.findall(report.trace[:50_000]))
    tools = (each.replace("__", " ") for each in (report.command, *report.affected_modules) if each.startswith("mcp"))
    return cleaned("\n".join([report.message[:4000], *frames, *tools]))


def _is_code(found: re.Match[str]) -> bool:
    return bool(found["before"] or found["after"] or re.search(r"_|[a-z][A-Z]", found["name"]))


def _quoted_in(text: str) -> list[str]:
    return ["".join(each) for each in _QUOTED.findall(text)]


def _values_in(text: str) -> set[str]:
    """Returns the quoted values, flags and numbers, but not those that any test could have by chance."""
    flags = re.findall(r"(?<![\w-])--[a-z][\w-]+", text)
    numbers = re.findall(r"(?<![\w.-])\d{2,}(?:\.\d+)?(?!\w)", text)
    return {value for value in (*_quoted_in(text), *flags, *numbers) if len(value) > 1} - {"--help"}


def _is_like_one_in(value: str, text: str) -> bool:
    """Whether the text has the value, or a string with the same punctuation: '2,500' is like '1,200', 'a' like 'x'."""
    marks = _marks_in(value)
    return (len(value) > 2 and value in text) or any(
        marks <= _marks_in(each) if marks else not _marks_in(each) for each in _quoted_in(text)
    )


def _marks_in(text: str) -> set[str]:
    return set(re.findall(r"[^a-zA-Z0-9]", text))


def _content_words(text: str) -> set[str]:
    return _stems(re.sub(r"\w*(?:Error|Exception)\b", "", cleaned(text[:4000])))


def _stems(text: str) -> set[str]:
    """Returns the words, also those within names, cut so short that "separators" meets "separated"."""
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z][a-z]{2}|[A-Z]{3,}(?![a-z])", text))
    return {word.removesuffix("s")[:5] for word in words if word not in _FILLER}


def _stem_of_file(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/")).partition(".")[0]
