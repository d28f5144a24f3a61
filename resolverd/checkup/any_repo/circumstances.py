"""Finds how the command's circumstances differ from those that the repo's code or scripts count on.

The error seldom shows that one of these is the cause, so most are offered as what it may be.
"""

import os
import re
import shlex
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.failing_code import failing_code
from resolverd.checkup.finding import Finding
from resolverd.recipes.shared.node_project import package_of
from resolverd.util.text import one_line, text_of

_LOOKS_AT_GIT = r"(?i)worktree|show-toplevel|git-(?:common-)?dir|['\"/]\.git\b|VCS status|buildvcs|not a git repository"
_TOOLS = re.compile(
    r"pytest|py\.test|jest|vitest|mocha|tsc|eslint|mypy|unittest|(?:cargo|go) (?:test|build)|node --test"
)


def circumstances(ctx: CheckupContext) -> Iterator[Finding]:
    certain = (_path_with_a_space, _line_endings, _default_branch)
    for find in (*certain, _stray_file, _linked_worktree, _members_own_script, _usual_way, _superuser):
        yield from find(ctx)


def _path_with_a_space(ctx: CheckupContext) -> Iterator[Finding]:
    before, space, _ = str(ctx.root).partition(" ")
    if space and (ctx.says(rf"{re.escape(before)}(?! )") or ctx.says(rf"{re.escape(os.path.basename(before))}%20")):
        yield Finding(
            kind="checkout-path",
            message=f"the checkout's path, {ctx.root}, has a space, and the error shows it cut or escaped there",
            remedy="Move the checkout to a path with no space, or mend the code that leaves the path unquoted",
            is_cause=True,
        )


def _line_endings(ctx: CheckupContext) -> Iterator[Finding]:
    if ctx.says(r"\\r|\^M|␍|(?i:crlf|linebreak|line.ending|carriage)"):
        listed = ctx.git("ls-files", "--eol").stdout
        if converted := re.findall(r"(?m)^i/lf\s+w/crlf\s.*\t(.+)", listed):
            named = [path for path in converted if os.path.basename(path) in ctx.text]
            yield Finding(
                kind="line-endings",
                message=f"{(named or converted)[0]} has CRLF line endings in this checkout, and LF in the repo",
                remedy=(
                    "Run `git config core.autocrlf input`; then, with your work committed, check the files out again"
                ),
                is_cause=True,
                needs_no_fixer=True,
            )


def _default_branch(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds tests that make repos of their own, and count on the name that git gives the first branch."""
    named = set(re.findall(r"(?<![\w.-])(master|main)(?![\w.(-])", ctx.text))
    maker = next((path for path, text in failing_code(ctx).items() if re.search(r"\bgit\b.{0,20}\Winit\b", text)), None)
    default = (ctx.git("config", "init.defaultBranch").stdout.strip() or "master") if named and maker else ""
    if default and (wanted := min(named - {default}, default=None)):
        yield Finding(
            kind="git-setting",
            message=(
                f"{maker} makes a repo, whose first branch git calls {default} here, and the error is about {wanted}"
            ),
            remedy=f"Have it run `git init -b {wanted}`, or run `git config --global init.defaultBranch {wanted}`",
            is_cause=True,
        )


def _stray_file(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a failing file that is not this branch's, but another's."""
    untracked = [path for each in ctx.files if each.is_file() and (path := ctx.relative(each)) not in ctx.tracked]
    for path in [each for each in untracked if not _is_output(ctx, each)][:3]:
        found = ctx.git("log", "--all", "--not", "HEAD", "-1", "--source", "--format=%S", "--", f":(literal){path}")
        branch = found.stdout.strip().removeprefix("refs/heads/")
        other = next((each for each in ctx.other_checkouts if (each / path).is_file()), None)
        if branch or other:
            yield Finding(
                kind="stray-file",
                message=(
                    f"{path} is untracked here, and belongs "
                    f"to {f'the branch {branch}' if branch else f'the checkout {other}'}"
                ),
                remedy="Move it out of this checkout, or bring over the rest of the work that it belongs to",
            )


def _is_output(ctx: CheckupContext, path: str) -> bool:
    return bool(
        re.search(r"node_modules|site-packages|dist/|build/", path)
        or ("test" not in path and ctx.ignored_among([path]))
    )


def _linked_worktree(ctx: CheckupContext) -> Iterator[Finding]:
    if not (main := ctx.main_checkout):
        return
    message = "this is a linked worktree, whose .git is a file and whose top is not the main checkout's"
    if ctx.says("VCS status"):
        remedy = f"Run `GOFLAGS=-buildvcs=false {shlex.join(ctx.words)}`"
        yield Finding(kind="linked-worktree", message=f"{message}, so Go cannot stamp it", remedy=remedy, is_cause=True)
        return
    is_plain = ctx.says(r"ENOTDIR.{0,300}\.git|Not a directory.{0,300}\.git|\.git\S{0,100}: Not a directory")
    reader = next((path for path, text in failing_code(ctx).items() if re.search(_LOOKS_AT_GIT, text)), None)
    if ctx.says(r"(?i)no test(?:s| files) found|\b0 matches") and (
        hidden := ctx.says(r"(?i)(?:ignore|exclude).*worktrees?")
    ):
        message = f"this worktree's own path matches a pattern that hides tests ({one_line(hidden[0], 100)})"
        remedy = "Anchor that pattern to the project's root, or move the worktree elsewhere"
        yield Finding(kind="linked-worktree", message=message, remedy=remedy)
    elif is_plain or reader:
        yield Finding(
            kind="linked-worktree",
            message=f"{message}, and {reader or 'the command'} depends on where git's files are",
            remedy=f"Run the command in the main checkout, {main}, or have that code allow for worktrees",
            is_cause=bool(is_plain),
        )


def _usual_way(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a tool that was run bare, where the repo's script for it sets something up first."""
    if not (tool := _TOOLS.search(" ".join([ctx.program, *ctx.words[1:3]]))):
        return
    package, makefile = package_of(ctx, ctx.cwd), ctx.root / "Makefile"
    scripts = package.table("scripts") if package else {}
    ways = {
        ctx.run_in(package.folder, f"{package.project.program} run {name}"): " && ".join(
            filter(None, [scripts.get(f"pre{name}"), script])
        )
        for name, script in scripts.items()
        if package
    }
    for name, needs, body in re.findall(r"(?m)^(\w[\w-]*):(?!=)(.*)((?:\n\t.*)+)", text_of(makefile)):
        steps = [f"make {needs.strip()}"] * bool(needs.partition("#")[0].strip()) + body.replace("@", "").split("\n\t")[
            1:
        ]
        ways[ctx.run_in(ctx.root, f"make {name}")] = " && ".join(steps)
    for way, script in ways.items():
        before, found, after = script.partition(tool[0])
        flags = {
            *re.findall(r"(?<!\S)--?(?:c|config|require|import|env-file|experimental[\w-]+|features|tags|m|p)\b", after)
        }
        if found and (re.search(r"\w=|&&", before) or flags - {word.partition("=")[0] for word in ctx.words}):
            message = f"the repo runs {tool[0]} as `{one_line(script, 150)}`, and the command does less than that"
            yield Finding(kind="other-command", message=message, remedy=f"Run {way}")
            return


def _members_own_script(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a script that was run at a workspace's root, on the files of a member that has its own of that name."""
    here = package_of(ctx, ctx.cwd)
    for member in filter(None, (package_of(ctx, each) for each in ctx.files[:1])):
        names = [word for word in ctx.words[1:] if word in member.table("scripts")]
        own = here.table("scripts").get(names[0], "") if here and names and member != here else ""
        if own and not re.search(r"--workspace|-w\b|--filter|-r\b|--prefix|--cwd|turbo|lerna|nx|cd |workspaces?", own):
            message = (
                f"the failing file belongs to {member}, which has a script {names[0]} of its own, with its own settings"
            )
            yield Finding(
                kind="wrong-folder", message=message, remedy=f"Run {ctx.run_in(member.folder, shlex.join(ctx.words))}"
            )


def _superuser(ctx: CheckupContext) -> Iterator[Finding]:
    expects_refusal = next(
        (path for path, text in failing_code(ctx).items() if re.search(r"(?i)chmod|set_?permissions", text)), None
    )
    if expects_refusal and ctx.reported("is_root") and ctx.says(r"(?i)assert|DID NOT RAISE|expected"):
        message = f"the command ran as root, whom no file's mode stops, and {expects_refusal} relies on modes"
        yield Finding(kind="superuser", message=message, remedy="Run it as an ordinary user")
