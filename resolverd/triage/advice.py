"""What to say of a group: its root cause, the next step, and a command. `quote` marks text that came from the log."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from resolverd.triage.analyse import Group
from resolverd.triage.causes import CauseKind
from resolverd.triage.model import Diagnostic
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind
from resolverd.util.text import plural

Quote = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class ProjectInfo:
    """What the project's files add to the advice, if they are on this machine."""

    node_install: str = "npm install"
    python_install: str | None = None
    # The lines of source around a diagnostic.
    source: Callable[[Diagnostic], Sequence[str]] = lambda diagnostic: ()


_NODE_BUILTINS = {"fs", "path", "crypto", "os", "stream", "http", "https", "zlib", "buffer", "util", "child_process"}
_GLOBALS = {"window": "browser", "document": "browser", "process": "node", "require": "node", "console": "node"}
# A pattern for the code, the next step, and a hint about config.
_ADVICE_BY_CODE = (
    (
        r"TS70(?:0[56]|19|31|34|53)",
        "Give these a type.",
        "`noImplicitAny` in tsconfig.json is what asks for the types.",
    ),
    (r"TS(?:1804[78]|253[12])|union-attr", "Handle the case where the value is absent.", ""),
    (r"TS18046|TS2571", "Narrow the value before using it.", "In `catch`, `useUnknownInCatchVariables` asks for this."),
    (r"TS61(?:33|92|96)", "Remove what is unused.", "`noUnusedLocals` and `noUnusedParameters` make these errors."),
    (r"TS2564", "Initialise the property.", "Where a framework fills fields in, see `strictPropertyInitialization`."),
    (r"TS(?:17004|6142|2686)", "Turn JSX on.", 'Set `"jsx": "react-jsx"` in tsconfig.json.'),
    (r"TS1(?:259|192)", "Import it as a namespace.", "Or set `esModuleInterop` in tsconfig.json."),
    (r"TS(?:2550|2583|2584|2802)", "The code is newer than its target.", "Raise `lib` or `target` in tsconfig.json."),
    (r"TS283[45]", "Add the file's extension to the import.", 'For bundled code, set `"moduleResolution": "bundler"`.'),
    (r"TS(?:5\d{3}|6053|1800[23])", "Correct tsconfig.json; nothing is checked until then.", ""),
    (r"TS6305", "Build the referenced project first, with `tsc -b`.", ""),
    (r"TS23(?:22|45)|TS2769|arg-type|assignment|return-value", "Make the value and its declared type agree.", ""),
    (r"TS2554|call-arg", "Bring the call into line with the function's signature.", ""),
    (r"no-untyped-(?:def|call)", "Annotate the functions.", "mypy's `disallow_untyped_defs` can be set per module."),
    (r".*no-unused-vars|F841", "Remove what is unused.", ""),
    (r"E501|max-len", "Wrap the lines.", "If they are meant to be this long, raise the linter's line length."),
)


def title(group: Group, quote: Quote) -> str:
    if not (cause := group.cause):
        return quote(f"{group.first.code}: {group.pattern}" if group.first.code else group.pattern)
    subject, owner = quote(cause.subject), quote(cause.owner)
    return {
        CauseKind.SYNTAX: f"Syntax error in {subject}",
        CauseKind.MODULE: f"Missing module {subject}",
        CauseKind.TYPINGS: f"Missing type definitions: {subject}",
        CauseKind.EXPORT: f"{owner} does not export {subject}",
        CauseKind.NAME: f"{subject} is not defined",
        CauseKind.MEMBER: f"{subject} does not agree with the type {owner}",
        CauseKind.EXCEPTION: f"{subject} at {owner}",
    }[cause.kind]


def cascade(group: Group) -> str:
    if not group.is_cascade:
        return ""
    errors, files = plural(len(group.members), "error"), plural(len(group.files), "file")
    behind = f"This one root cause is behind {errors} in {files}"
    return f"{behind}; {len(group.knock_on)} of them probably only follow from it." if group.knock_on else f"{behind}."


def step(group: Group) -> str:
    first, cause = group.first, group.cause
    if group.fixable == len(group.members):
        return "The tool can fix these itself."
    if cause and cause.kind is CauseKind.MODULE:
        if cause.is_local:
            return "Check the path and its letter case, and whether the file is generated or was moved."
        if cause.subject.removeprefix("node:") in _NODE_BUILTINS and not _is_python(group):
            return "This is built into Node: keep it out of browser code, or give the compiler Node's types."
        return "Install the project's dependencies. If it is not declared, add it; if it is your own, build it first."
    if cause:
        return {
            CauseKind.SYNTAX: "Mend the first error in this file; the tool cannot read past it.",
            CauseKind.TYPINGS: "Install the type definitions, as a development dependency.",
            CauseKind.EXPORT: "Restore the export, or update the imports to its new name.",
            CauseKind.NAME: "Import or declare it.",
            CauseKind.MEMBER: "Change the type once, or else every use of it.",
            CauseKind.EXCEPTION: "All these tests fail on that line, so start there.",
        }[cause.kind]
    usual = "Run the test alone, and mend the code under it." if TOOLS[first.tool].kind is ToolKind.TESTS else ""
    return _advice_for_code(group)[0] or usual or "Mend the first, and run the tool again."


def config_suggestion(group: Group) -> str:
    if not (cause := group.cause):
        return _advice_for_code(group)[1]
    if cause.kind is CauseKind.MODULE and cause.subject.startswith(("@/", "~/", "#")):
        return "Define the alias in `paths` in tsconfig.json, and in the bundler's `resolve.alias`."
    if cause.kind is CauseKind.MODULE and cause.subject in _NODE_BUILTINS and group.first.tool == "webpack":
        return "Set `resolve.fallback` for it in the webpack config, or `target: 'node'`."
    if cause.kind is CauseKind.TYPINGS and group.first.tool == "tsc":
        return "If they are installed already, list them under `types` in tsconfig.json."
    if cause.kind is CauseKind.NAME and group.first.tool == "eslint" and cause.subject in _GLOBALS:
        return f"Add `globals.{_GLOBALS[cause.subject]}` to `languageOptions.globals` in the ESLint config."
    return ""


def command(group: Group, project: ProjectInfo) -> str | None:
    """A command that may fix the group. It never installs a name from the log, and holds only shell-safe paths."""
    tool = TOOLS[group.first.tool]
    if group.cause and group.cause.kind is CauseKind.MODULE and not group.cause.is_local:
        if _is_python(group):
            return project.python_install
        return None if group.cause.subject in _NODE_BUILTINS else project.node_install
    if not group.fixable or not tool.fix:
        return None
    fix = "ruff format" if group.first.message == "File would be reformatted" else tool.fix
    files = group.files
    is_plain = len(files) <= 5 and all(re.fullmatch(r"[\w/][\w./@+-]{0,200}", file) for file in files)
    return f"{fix} {shlex.join(files) if is_plain else '.'}"


def _advice_for_code(group: Group) -> tuple[str, str]:
    code = group.first.code or ""
    return next(((what, how) for codes, what, how in _ADVICE_BY_CODE if re.fullmatch(codes, code)), ("", ""))


def _is_python(group: Group) -> bool:
    return group.first.tool in ("pytest", "unittest", "mypy", "ruff") or "No module named" in group.first.headline
