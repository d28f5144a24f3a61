"""What is inferred from an error's text: its category, severity, files, modules and target repo."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from resolverd.reporter.models import Draft
from resolverd.util.spelling import as_on_disk
from resolverd.util.worktrees import main_checkout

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
_NAME_OR_PATH = re.compile(r"""(?<!\w)['"`][^'"`\s]{1,200}['"`]|(?<!\S)\S{0,200}/\S{1,200}""")

_EXTENSIONS = r"py|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp|h|sh|sql|json|ya?ml|toml|s?css|prisma"
_PATH = re.compile(
    rf"(?<![\w./@~+\[\]:-])(?:file://)?((?:[A-Za-z]:)?[\w./@~+\[\]-]{{1,300}}\.(?:{_EXTENSIONS}))(?![\w/-])"
)
_THIRD_PARTY = re.compile(r"node_modules/|-packages/|/lib/python|^internal/|^/usr/|^(?:Node|Next|Vue)\.js$")
_MISSING_MODULE = re.compile(
    r"""(?:find module|find package|resolve(?: import)?|module named) ['"]([\w@][\w@./-]{0,200})['"]"""
)
_GENERIC_STEMS = {"index", "main", "__init__", "__main__"}
_MOST_NAMES = 30
_MCP_TOOL = re.compile(r"(?<![A-Za-z0-9])mcp_[\w-]{1,200}")


def category_of(message: str, trace: str) -> str:
    return _classify(_CATEGORIES, message) or _classify(_CATEGORIES[:4], _NAME_OR_PATH.sub(" ", trace)) or "runtime"


def severity_of(message: str, category: str) -> str:
    default = "high" if category in ("build", "test") else "medium"
    return _classify(_SEVERITIES, _NAME_OR_PATH.sub(" ", message)) or default


def _classify(kinds: tuple[tuple[str, str], ...], text: str) -> str | None:
    return next((name for name, pattern in kinds if re.search(pattern, text[:5000], re.IGNORECASE)), None)


def files_in(text: str, given: Iterable[str], repo: Path, cwd: Path) -> list[str]:
    """The given files and those that the text names. Those in the repo are relative to it."""
    # The root is set aside first, since it may hold spaces and other characters that end a path.
    text = text[:100_000].replace("\\", "/").replace(f"{repo}/", "/+root+/")
    named = [path.replace("/+root+/", f"{repo}/") for path in _PATH.findall(text)[:500]]
    paths = (_relative_to_repo(path, repo, cwd) for path in (*given, *named) if not _THIRD_PARTY.search(path))
    return list(dict.fromkeys(paths))[:_MOST_NAMES]


def modules_in(text: str, given: Iterable[str], files: Sequence[str]) -> list[str]:
    stems = (posixpath.splitext(path)[0].split("/")[-2:] for path in files[:10])
    own = (parts[0] if parts[-1] in _GENERIC_STEMS else parts[-1] for parts in stems)
    text = text[:100_000]
    return list(dict.fromkeys([*given, *_MCP_TOOL.findall(text), *_MISSING_MODULE.findall(text), *own]))[:_MOST_NAMES]


def _relative_to_repo(path: str, repo: Path, cwd: Path) -> str:
    full = as_on_disk(os.path.normpath(cwd / os.path.expanduser(path)))
    is_ours = full.is_relative_to(repo) and (os.path.isabs(path) or path.startswith(("~", ".")) or os.path.exists(full))
    return str(full.relative_to(repo)) if is_ours else posixpath.normpath(path)


def detect_target(
    draft: Draft, source: Path, siblings: Mapping[str, Path], mapping: Mapping[str, str | None]
) -> tuple[str, str] | None:
    """The name of the repo at fault, and the evidence for it. A name from `mapping` may not be a sibling's."""
    mapped = {_normalised(server).removeprefix("mcp_").strip("_"): repo for server, repo in mapping.items() if repo}
    named = {_normalised(name): name for name in siblings}
    for text in (draft.command or "", *draft.modules, draft.message[:20_000]):
        for tool in _MCP_TOOL.findall(text)[:20]:
            for server in _server_names(tool):
                if name := mapped.get(server) or named.get(server):
                    return name, f"the MCP tool {tool}"
    text = f"{draft.trace[:200_000]}\n{draft.message[:20_000]}".replace("\\", "/")
    if main := main_checkout(source):
        # A worktree may lie inside a sibling, and keeps an error that names another checkout of its own repo.
        text = text.replace(f"{source}/", "")
        siblings = {name: path for name, path in siblings.items() if main_checkout(path) != main}
    # The innermost frame is the first in most languages, and the last in Python.
    choose = max if "most recent call last" in text else min
    mentions = [(at, name) for name, path in siblings.items() if path != source for at in _offsets(name, path, text)]
    return (choose(mentions)[1], "a path in the trace") if mentions else None


def _server_names(tool: str) -> list[str]:
    """The names that the tool's server may have, longest first: mcp_google_calendar_list marks no end to it."""
    if tool.startswith("mcp__"):
        return [_normalised(tool[5:].partition("__")[0])]
    words = _normalised(tool[4:]).split("_")
    return ["_".join(words[:count]) for count in range(len(words), 0, -1)]


def _normalised(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _offsets(name: str, path: Path, text: str) -> Iterator[int]:
    """Where the text first and last names a path in this repo."""
    home = os.path.expanduser("~/")
    for form in (f"{path}/", f"../{name}/", f"~/{str(path).removeprefix(home)}/"):
        if form in text:
            yield from (text.find(form), text.rfind(form))
