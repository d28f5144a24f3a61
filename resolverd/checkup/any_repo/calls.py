"""Finds the caller's own slips: a mistyped script, the wrong folder, a search that found nothing."""

import difflib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.finding import Finding
from resolverd.checkup.missing import exists
from resolverd.recipes.shared.node_project import package_of, tracked_packages
from resolverd.util.text import text_of

_NO_SCRIPT = (
    r"""[Mm]issing script:? "?([\w:.-]+)|Command "([\w:.-]+)" not found"""
    r"""|script named "([\w:.-]+)"|Script not found "([\w:.-]+)"""
)
_NO_TARGET = r"No rule to make target ['`]([^'\n]+)'\.\s+Stop|Justfile does not contain recipes? `([^`\n]+)`"
# By program, what its exit code 1 means. Each has another code for an error.
_ANSWERS = {
    r"[ef]?grep|rg|ag|pgrep|git grep": "found no match",
    r"diff|cmp|git diff": "found a difference",
    r"test|\[|git check-ignore|git merge-base": "found its condition false",
    r"which|command|type": "found no such program",
}
# By the words with which a tool misses it, the file that marks where that tool is run.
_MANIFESTS = {
    (
        r"Could not read package\.json|ENOENT.{0,300}package\.json"
        r"|NO_IMPORTER_MANIFEST|NO_PKG_MANIFEST|find a package\.json"
    ): "package.json",
    r"could not find `Cargo\.toml`": "Cargo.toml",
    r"go\.mod file not found|does not contain main module|cannot find main module": "go.mod",
    r"no POM in this directory": "pom.xml",
    r"does not contain a Gradle build": "settings.gradle",
    r"no makefile found|No rule to make target ['`][^'\n]+'\.\s+Stop": "Makefile",
    r"(?:find a|No) `?pyproject\.toml|neither 'setup\.py' nor": "pyproject.toml",
    r"no configuration file provided": "compose.yml",
    r"No '?script_location'? key|No config file 'alembic\.ini'": "alembic.ini",
}
_NOT_THERE = r"(?i)no such file|not found|cannot find|can't open|does not exist|could not find|ENOENT"


def slips(ctx: CheckupContext) -> Iterator[Finding]:
    if not ctx.has_report:
        return
    for kind, (message, remedy) in (
        *(("no-error", each) for each in _answer(ctx)),
        *(("wrong-folder", each) for each in (*_wrong_folder(ctx), *_wrong_checkout(ctx))),
        *(("no-such-script", each) for each in _unknown_script(ctx)),
        *(("partial-build", each) for each in _without_siblings(ctx)),
    ):
        yield Finding(kind=kind, message=message, remedy=remedy, is_cause=True, is_slip=True)
        return


def _answer(ctx: CheckupContext) -> Iterator[tuple[str, str]]:
    program = " ".join(["git", *ctx.words[1:2]]) if ctx.program == "git" else ctx.program
    # A repo's own script may have any of these names.
    is_the_systems = "/" not in "".join(ctx.words[:1]) and not ctx.checkout_path(ctx.reported("program"))
    for programs, meaning in _ANSWERS.items():
        if is_the_systems and ctx.reported("exit_code") == "1" and re.fullmatch(programs, program):
            yield (
                f"`{program}` {meaning}, which is what its exit code 1 means",
                "Take that as its answer: it did not fail",
            )


def _wrong_folder(ctx: CheckupContext) -> Iterator[tuple[str, str]]:
    command = shlex.join(ctx.words) or "COMMAND"
    here = "the repo's root" if ctx.cwd == ctx.root else ctx.relative(ctx.cwd)
    wanted = [name for words, name in _MANIFESTS.items() if ctx.says(words)]
    if ctx.says(_NOT_THERE):
        named = (word.partition("::")[0] for word in ctx.words if re.search(r"[./]\w", word) and word[0] not in "-/")
        wanted += [os.path.normpath(word) for word in named if os.path.basename(word) in ctx.text]
    for name in (each for each in wanted if not os.path.lexists(ctx.cwd / each)):
        alike = re.compile(rf"((?:.*/)?)(?:docker-)?{re.escape(name).replace('yml', 'ya?ml')}(?:\.kts|/.*)?")
        above = [each for each in ctx.folders_up(ctx.cwd) if (each / name).exists()]
        homes = above[:1] or sorted({ctx.root / found[1] for path in ctx.tracked if (found := alike.fullmatch(path))})
        if homes and ctx.cwd not in homes:
            where = name_some(map(ctx.relative, homes)) if homes != [ctx.root] else "the repo's root"
            message = f"the command ran in {here}, and {name} is not in that folder but in {where}"
            yield message, f"Run {ctx.run_in(min(homes, key=lambda each: len(each.parts)), command)}"


def _wrong_checkout(ctx: CheckupContext) -> Iterator[tuple[str, str]]:
    """Finds a command that is given another worktree's files, and runs on this one's settings and modules."""
    paths = {word: Path(os.path.normpath(ctx.cwd / word)) for word in ctx.words[1:] if "/" in word}
    for other in (each for each in ctx.other_checkouts if each not in ctx.root.parents):
        if any(path.is_relative_to(other) and path != other for path in paths.values()):
            words = [os.path.relpath(paths[word], other) if word in paths else word for word in ctx.words]
            message = f"the command names files of the worktree {ctx.relative(other)}, but ran in this checkout"
            yield message, f"Run {ctx.run_in(other, shlex.join(words))}"


def _unknown_script(ctx: CheckupContext) -> Iterator[tuple[str, str]]:
    if (found := ctx.says(_NO_TARGET)) and (name := found[found.lastindex or 0]) in ctx.words:
        file = ctx.cwd / ("justfile" if ctx.program == "just" else "Makefile")
        targets = re.findall(r"(?m)^(\w[\w-]*)[^:=\n]*:(?!=)", text_of(file))
        # The target may have called make in another folder, with the same name.
        if name not in targets and not ctx.says(r"make\[\d+\]"):
            yield f"{ctx.relative(file)} has no target {name}", _the_right_one(ctx, name, targets, ctx.program)
    if not (found := ctx.says(_NO_SCRIPT)) or not (package := package_of(ctx, ctx.cwd)):
        return
    name, scripts = found[found.lastindex or 0], package.table("scripts")
    # pnpm and yarn have the same words for a program that is not installed.
    is_elsewhere = {"exec", "dlx", "-w", "--workspace", "--workspaces", "--filter", "-F", "--prefix", "-r"} & {
        *ctx.words
    }
    if name in scripts or is_elsewhere or (ctx.words and name not in ctx.words) or name in package.declared:
        return
    run = f"{package.project.program} run"
    message = f"{package} has no script {name}"
    owners = [each for each in tracked_packages(ctx) if name in each.table("scripts")]
    if owners and not _closest(name, scripts, 0.85):
        yield f"{message}; {name_some(owners)} has", f"Run {ctx.run_in(owners[0].folder, f'{run} {name}')}"
    elif not _closest(name, scripts, 0.7) and (branch := _branch_with(ctx, str(package), f'"{name}"')):
        yield f"{message} on this branch; it has on {branch}", f"Switch to {branch}, or merge it"
    elif _closest(name, scripts) or not found[2]:
        yield message, _the_right_one(ctx, name, scripts, run)


def _branch_with(ctx: CheckupContext, path: str, text: str) -> str:
    branches = ctx.git(
        "for-each-ref", "--count=20", "--sort=-committerdate", "--format=%(refname:short)", "refs/heads", "refs/remotes"
    )
    names = [name for name in branches.stdout.split() if name[0] != "-"]
    return (
        ctx.git("grep", "-lF", "-e", text, *names, "--", f":(literal){path}").stdout.partition(":")[0] if names else ""
    )


def _the_right_one(ctx: CheckupContext, name: str, known: Iterable[str], run: str) -> str:
    if not (known := list(dict.fromkeys(known))):
        return "Use another command: it has none"
    if not (closest := _closest(name, known)):
        return f"Use one that it has: {name_some(known, 12)}"
    words = [closest if word == name else word for word in ctx.words] if "run" in ctx.words else []
    return f"Run `{shlex.join(words) or f'{run} {shlex.quote(closest)}'}`"


def _closest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    return next(iter(difflib.get_close_matches(name, list(known), 1, cutoff)), "")


def _without_siblings(ctx: CheckupContext) -> Iterator[tuple[str, str]]:
    """Finds a build of one Maven module, or of one Go file, that needs the ones beside it."""
    found = ctx.says(r"(?:Could not find artifact|The POM for|could not be resolved:) [\w.-]+:([\w.-]+):")
    poms = [path for path in sorted(ctx.tracked) if path.endswith("/pom.xml")] if found else []
    module = next((path for path in poms if found and _artifact_of(ctx.root / path) == found[1]), None)
    is_partial = ctx.cwd != ctx.root or {"-pl", "--projects"} & {*ctx.words}
    if found and module and ctx.words and is_partial and not {"-am", "--also-make"} & {*ctx.words}:
        program = "./mvnw" if ctx.program == "mvnw" else ctx.program
        chosen = [] if ctx.cwd == ctx.root else ["-pl", ctx.relative(ctx.cwd)]
        message = f"{found[1]} is this repo's module {os.path.dirname(module)}, and the command builds without it"
        yield message, f"Run {ctx.run_in(ctx.root, shlex.join([program, *ctx.words[1:], *chosen, '-am']))}"
    found = ctx.says(r"package (\S+) is not in (?:std|GOROOT)")
    if found and found[1] in ctx.words and os.path.isdir(ctx.cwd / found[1]):
        words = shlex.join(f"./{word}" if word == found[1] else word for word in ctx.words)
        yield f"without ./ go takes {found[1]} for a package of its own, and not for the folder", f"Run `{words}`"
    files = [word for word in ctx.words if word.endswith(".go")] if ctx.program == "go" else []
    if files and (found := ctx.says(r"undefined: (\w+)")):
        folder = (ctx.cwd / files[0]).parent
        defines = re.compile(rf"(?m)^(?:func|type|var|const) {found[1]}\b")
        if other := next((each for each in sorted(folder.glob("*.go")) if defines.search(text_of(each))), None):
            package = os.path.join(".", os.path.dirname(files[0])).rstrip("/")
            whole = dict.fromkeys(package if word in files else word for word in ctx.words)
            yield f"{found[1]} is in {ctx.relative(other)}, which the command leaves out", f"Run `{shlex.join(whole)}`"


def _artifact_of(pom: Path) -> str:
    own = re.sub(r"(?s)<(parent|dependencies|build)>.*?</\1>", "", text_of(pom))
    return found[1] if (found := re.search(r"<artifactId>\s*([\w.-]+)", own)) else ""


def bad_arguments(ctx: CheckupContext) -> Iterator[Finding]:
    refusal = (
        r"(?i)(?:unrecognized arguments?|unknown (?:option|flag|argument)|unexpected argument"
        r"|no such option|invalid option|unrecognized option)"
    )
    if (found := ctx.says(rf"{refusal}:? ['\"`]?(-[\w-]+)")) and any(
        w.partition("=")[0] == found[1] for w in ctx.words
    ):
        message = f"the program does not take {found[1]}"
        remedy = "Leave it out, or see the program's `--help`"
        yield Finding(kind="wrong-call", message=message, remedy=remedy, is_cause=True, is_slip=True)
    for word in (each.partition("::")[0] for each in ctx.words if ctx.says(_NOT_THERE) and each[:1] not in "-/"):
        path = ctx.relative(Path(os.path.normpath(ctx.cwd / word)))
        if re.search(r"[./]\w", word) and os.path.basename(word) in ctx.text and not exists(ctx, path):
            nearby = (each for each in ctx.tracked if abs(len(each) - len(path)) < 12)
            closest = _closest(path, list(nearby)[:5000], 0.8)
            remedy = f"Use {ctx.typed(closest)}, if that is the one that you mean" if closest else "Correct the path"
            message = f"the command names {word}, and there is no such file"
            yield Finding(kind="wrong-call", message=message, remedy=remedy, is_cause=True, is_slip=bool(closest))
