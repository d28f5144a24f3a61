"""Vite, on Rollup and esbuild or on Rolldown."""

import itertools
import re
from collections.abc import Sequence

from resolverd.triage.model import ERROR, WARNING, Diagnostic
from resolverd.triage.tools.base import END, LINE_COL, Found, Hit, Reader, Tool, ToolKind, Trigger, place_in

_PLUGIN = r"(?:\[[^\]]{1,80}\]:? ){0,3}"
_ESBUILD = re.compile(rf"(?P<file>.+?):{LINE_COL}: ERROR: (?P<message>.*)")
_BOX = re.compile(rf"\u256d\u2500\[ ?(?P<file>.+):{LINE_COL} ?\]")
# Best first.
_PLACES = [
    _BOX,
    re.compile(rf"[Ff]ile: (?P<file>.+?)(?:\?[^:]*)?(?::(?:{LINE_COL}|undefined:\w+))?(?: \(.*\))?$"),
    re.compile(rf"{_PLUGIN}(?P<file>[^\s\[][^:]*?) \({LINE_COL}\):? "),
    re.compile(rf"{_PLUGIN}(?P<file>(?:/|[A-Za-z]:[/\\]).*?\.\w+)(?::{LINE_COL})?(?::|$)"),
    re.compile(r""".*?(?:resolve .*? from|imported by) "?(?P<file>(?<=")[^"]+|[^\s")]+)(?P<line>)(?P<column>)"""),
]
_ROLLUP_WARNING = rf"(?P<message>(?<!\S)\S+\.(?:[cm]?[jt]sx?|vue|svelte) \({LINE_COL}\):? [A-Z\"].*)"
_CODE = re.compile(r"(?:Error )?\[([A-Z][A-Z_]{3,})\]")
_SEVERAL = re.compile(r"(?:Error: )?Build failed with \d+ errors?:")
_TRAILER = re.compile(r"at \S|errors: \[")


def _failure(hit: Hit) -> Reader:
    lines = [text] if (text := hit.match["rest"].strip()) else []
    line, in_trace, named_above = END, False, _file_above(hit)
    for _ in range(5000):
        line = yield
        is_frame = bool(_TRAILER.match(line.text))
        # A plugin's error has a trace of its own, after which Rolldown goes on to the next, further indented.
        is_over = in_trace and line.text and not is_frame and not line.text.startswith("[")
        if is_over or line.tool not in (None, "vite", "unknown") or line.text.startswith("error during build"):
            break
        in_trace = is_frame or (in_trace and not line.text)
        lines += [line.text] if line.text and not is_frame else []
    return _errors(lines, named_above)


def _errors(lines: list[str], named_above: Sequence[str] = ()) -> Found:
    if transformed := list(filter(None, map(_ESBUILD.match, lines))):
        return [_placed(each, each["message"], None, ERROR) for each in transformed]
    if len(lines) > 1 and _SEVERAL.match(lines[0]):
        starts = [index for index, text in enumerate(lines) if index == 1 or re.match(r"\[[\w :@/-]{4,80}\]", text)]
        return [_diagnostic(lines[start:end], ERROR) for start, end in zip(starts, [*starts[1:], None], strict=True)]
    return [_diagnostic([*lines[:29], *named_above], ERROR)] if lines else []


def _file_above(hit: Hit) -> list[str]:
    """The `file:` line above the heading, which is where Vite up to 5.1 puts the place."""
    above = (line.text for line in itertools.islice(hit.earlier(), 20))
    since = itertools.takewhile(lambda text: not re.search(r"modules transformed|built in|Build failed", text), above)
    return [text for text in since if text.startswith("file: ")][:1]


def _first_copy(hit: Hit) -> Reader:
    """Takes the first of the two copies that Vite up to 5.1 prints, which would pass for an unknown tool's."""
    lines = [hit.line.text]
    while (line := (yield)).tool in (None, "unknown") and len(lines) < 200:
        lines.append(line.text)
        line.is_stray = True
    return [] if line.text.startswith("error during build") else _errors(lines)


def _diagnostic(lines: list[str], severity: str) -> Diagnostic:
    place = next((found for pattern in _PLACES for text in lines[:30] if (found := pattern.match(text))), None)
    # A plugin's name, or its name and the file, may have the first line to itself.
    is_bare = re.fullmatch(rf"{_PLUGIN}\[[^\]]+\](?: \S+[/\\]\S+)?", lines[0])
    code = _CODE.match(lines[0])
    return _placed(place, " ".join(lines[:2]) if is_bare else lines[0], code[1] if code else None, severity)


def _placed(place: re.Match[str] | None, message: str, code: str | None, severity: str) -> Diagnostic:
    return Diagnostic("vite", message, *place_in(place), code, severity)


def _warning(hit: Hit) -> Found:
    return [_diagnostic([hit.match["message"]], WARNING)]


def _boxed_warning(hit: Hit) -> Found:
    code = re.search(r"\[([A-Z][A-Z_]{3,})\] .*", hit.text_above)
    return [_placed(hit.match, code[0], code[1], WARNING)] if code else []


TOOL = Tool(
    name="vite",
    kind=ToolKind.COMPILER,
    triggers=(
        Trigger(["error during build:"], r"error during build:(?P<rest>.*)", _failure),
        Trigger([r"Internal server error: "], r"\[vite\] (?:\(\w+\) )?Internal server error: (?P<rest>.*)", _failure),
        Trigger([r"\(!\) "], r"(?<!\S)\(!\) (?P<message>.+)", _warning),
        Trigger(["has been externalized for"], r"(?P<message>Module \".*has been externalized for.*)", _warning),
        Trigger(["\u25b2 \\[WARNING\\] "], r"\u25b2 \[WARNING\] (?P<message>.+)", _warning),
        Trigger([r"\): (?<=\d\): )[A-Z\"]", r'\) "(?<=\d\) ")'], _ROLLUP_WARNING, _warning),
        Trigger(
            ["didn't resolve at build time"], r"(?P<message>(?<!\S)\S+ referenced in .* didn't resolve at.*)", _warning
        ),
        Trigger(["Generated an empty chunk"], r"(?P<message>Generated an empty chunk: .*)", _warning),
        Trigger([r"\[vite:"], r"(?P<message>\[vite:css\](?:\[postcss\])? @\w+ .*)", _warning),
        Trigger([r"\[vite:"], r"\[vite:(?:esbuild\] Transform failed|css\] \[postcss\] )", _first_copy),
        Trigger(["\u256d\u2500\\["], _BOX.pattern, _boxed_warning),
    ),
    front_page="https://vite.dev/guide/troubleshooting",
    check="npx vite build",
)
