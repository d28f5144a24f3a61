"""Finds what in the repo makes an ignored file: a package's script, a Makefile, a build hook or a template."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import exists, is_the_error
from resolverd.checkup.node.builds import run_script
from resolverd.checkup.python.environments import environments
from resolverd.checkup.python.imports import install_itself
from resolverd.recipes.context import StepFailed
from resolverd.recipes.generated_client import GENERATED, SCRIPT
from resolverd.recipes.shared.backup import with_backup
from resolverd.recipes.shared.commands import check_call, require_program
from resolverd.recipes.shared.env_files import copy_template, require_usable
from resolverd.recipes.shared.node_builds import build_script
from resolverd.recipes.shared.node_project import NodePackage, package_of, tracked_packages
from resolverd.recipes.shared.node_scripts import REACHES_OUT, expanded_script
from resolverd.util.text import text_of

# A script or a target of such a name makes files, and ends by itself.
_MAKES = re.compile(r"(?i)gen|build|compile|bundle|prepare|postinstall|proto|types|assets|^deps$|^vendor$")
_DOES_MORE = re.compile(r"(?i)watch|\bdev\b|serve|start|clean|test|lint|check|release|docker|\bdb\b|database|^all$")
# The folders that these tools write with no word of it in the repo.
_DEFAULT_OUTPUTS = {
    r"svelte-kit sync": (".svelte-kit",),
    r"nux[ti] prepare": (".nuxt",),
    r"astro sync": (".astro",),
    r"next (?:build|typegen)": (".next", "next-env.d.ts"),
    r"vite build|tsup|tsdown|unbuild|webpack|parcel build|ng build|nest build": ("dist",),
    r"react-scripts build": ("build",),
    r"glide install|dep ensure": ("vendor",),
}
_SYNCS = ("svelte-kit sync", "astro sync")
_TEMPLATE_MARKS = ("example", "sample", "template", "dist", "default")
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_GENERATOR = re.compile(
    r"(?:^|/)(?:[\w-]*[-_])?(?:gen|generate|codegen|build|compile)(?:[-_][\w-]+)?\.(?:py|sh|[cm]?js)$"
)
_RULE = re.compile(r"(?m)^([^\s#:=][^:=\n]*):(?!=)([^\n]*(?:\n\t[^\n]*)*)")
_LONGEST_SCRIPT = 200_000


def producer_of(ctx: CheckupContext, path: str, if_stale: str = "") -> Finding | None:
    """Returns a finding whose remedy makes this ignored path, if the repo shows how. With `if_stale`, it exists."""
    message = if_stale or f"{path} is missing: git ignores it, so each checkout must make its own"
    finders = (*([] if if_stale else [_template]), _package_script, _python_build, _make_target, _script_file)
    found = next((finding for finder in finders for finding in finder(ctx, path, message)), None)
    return replace(found, kind="stale-generated", is_cause=False) if found and if_stale else found


def _makes_files(ctx: CheckupContext, script: str) -> bool:
    return bool(_MAKES.search(script)) and not _DOES_MORE.search(script) and not ctx.is_running(script)


def _closeness(ctx: CheckupContext, path: str, folder: Path, text: str) -> int:
    """How plainly a script in that folder names the path: 3 by its file, 2 by its ignored folder, 0 not at all."""
    name = os.path.basename(path)
    stem = name if name.startswith(".") else name.partition(".")[0]
    if stem not in ("index", "main", "__init__", "x") and re.search(
        rf"(?<![\w-]){re.escape(stem)}\.\w|{re.escape(name)}\b", text
    ):
        return 3
    parts = os.path.relpath(ctx.root / path, folder).split("/")
    folders = ["/".join(parts[:end]) for end in range(1, len(parts) + 1) if parts[end - 1] != ".."]
    named = [each for each in folders if re.search(rf"(?<![\w-]){re.escape(os.path.basename(each))}(?![\w-])", text)]
    if ctx.ignored_among(f"{ctx.relative(Path(os.path.normpath(folder / each)))}/x" for each in named):
        return 2
    is_default = any(re.search(tool, text) and parts[0] in made for tool, made in _DEFAULT_OUTPUTS.items())
    return 2 if is_default or (stem.endswith(("_pb2", "_pb2_grpc", "_pb")) and re.search("protoc|buf ", text)) else 0


def _template(ctx: CheckupContext, path: str, message: str) -> Iterator[Finding]:
    stem, ending = os.path.splitext(path)
    names = [
        form
        for mark in _TEMPLATE_MARKS
        for dot in ".-_"
        for form in (f"{path}{dot}{mark}", f"{stem}{dot}{mark}{ending}")
    ]
    names += [f"{stem}.{mark}" for mark in _TEMPLATE_MARKS] if os.path.basename(stem) == ".env" else []
    if template := next((each for each in names if each in ctx.tracked and ctx.is_plain_file(each)), None):
        yield Mendable(
            kind="missing-config",
            message=f"{message}, from {template}",
            remedy=f"Run `cp {ctx.typed(template)} {ctx.typed(path)}`, and fill in what is blank",
            is_cause=True,
            needs_no_fixer=True,
            fix=Fix(
                playbook="missing-env",
                stage=Stage.FILES,
                apply=lambda: copy_template(ctx, template, path),
                require_safe=lambda: require_usable(ctx, template, path),
            ),
        )


def _package_script(ctx: CheckupContext, path: str, message: str) -> Iterator[Finding]:
    owner = package_of(ctx, ctx.root / path)
    # A front end may write into the folder of a server in another language.
    others = [each for each in tracked_packages(ctx)[:50] if each.folder == each.project.folder]
    for package in {each.folder: each for each in (*(owner.with_parents if owner else ()), *others)}.values():
        scripts = package.table("scripts")
        names = [name for name in scripts if _makes_files(ctx, name) or scripts[name] in _SYNCS]
        is_around = package.folder in (ctx.root / path).parents
        scored = {name: _closeness(ctx, path, package.folder, _text_of_script(package, name)) for name in names}
        if is_around and GENERATED.search(path):
            scored = {name: score or bool(SCRIPT.fullmatch(name)) for name, score in scored.items()}
        # Of those that name it alike, the one that does least.
        best = min(scored, key=lambda name: (-scored[name], len(expanded_script(scripts, name))), default=None)
        is_named = is_around or (
            best and ctx.relative((ctx.root / path).parent).split("/")[0] in _text_of_script(package, best)
        )
        if best and scored[best] and is_named:
            kind = "unbuilt" if best == build_script(package) else "not-generated"
            finding = run_script(ctx, package, best, kind, message, is_cause=True)
            yield replace(finding, fix=replace(finding.fix, confirm=finding.fix.confirm or _is_there(ctx, path)))


def _text_of_script(package: NodePackage, name: str) -> str:
    """The script, with the files that it runs and the settings of the tools that it calls."""
    text = expanded_script(package.table("scripts"), name)
    words = set(re.findall(r"[\w./-]+", text))
    settings = [file for word in words if word.isalpha() for file in package.folder.glob(f"{word}.config.*")]
    settings += package.folder.glob("codegen.*") if "graphql-codegen" in words else []
    files = [file for file in (*(package.folder / word for word in words), *settings) if os.path.isfile(file)]
    configs = "".join(text_of(each) for each in package.folder.glob("tsconfig*.json")) if "tsc" in words else ""
    made = re.findall(r'"(?:outDir|declarationDir)"\s*:\s*"([^"]+)"', configs)
    code = [
        text_of(each)
        for each in files
        if each.stat().st_size < _LONGEST_SCRIPT and not each.name.startswith("tsconfig")
    ]
    return "\n".join([text, *made, *code])


def _python_build(ctx: CheckupContext, path: str, message: str) -> Iterator[Finding]:
    """A version file or a compiled module is written when the project is installed."""
    name = os.path.basename(path).partition(".")[0]
    for env in environments(ctx):
        for project in (
            each for each in env.projects if each.is_installable and each.folder in (ctx.root / path).parents
        ):
            settings = text_of(project.folder / "setup.py") + re.sub(
                r"(?ms)^\[tool\.(?:ruff|mypy|coverage|black|isort|pyright).*?(?=^\[|\Z)",
                "",
                text_of(project.folder / "pyproject.toml"),
            )
            if re.search(rf"[/.'\"]{re.escape(name)}(?:\.\w+)?['\"]", settings):
                finding = Finding(
                    kind="not-generated", message=f"{message}, by installing the project", remedy="", is_cause=True
                )
                yield install_itself(env, project, finding)


def _make_target(ctx: CheckupContext, path: str, message: str) -> Iterator[Finding]:
    for folder in ctx.folders_up((ctx.root / path).parent):
        if ctx.relative(folder / "Makefile") not in ctx.tracked:
            continue
        makefile = text_of(folder / "Makefile")
        rules = _rules_in(makefile)
        own = os.path.relpath(ctx.root / path, folder)
        names = [name for name in rules if (name == own and not ctx.is_running(name)) or _makes_files(ctx, name)]
        texts = {name: rules[name] + _files_run_by(ctx, folder, rules[name]) for name in names}
        scored = {name: 4 if name == own else _closeness(ctx, path, folder, texts[name]) for name in names}
        if (best := min(scored, key=lambda name: (-scored[name], len(rules[name])), default=None)) and scored[best]:
            reached = [best]
            for name in reached:
                reached += [word for word in rules[name].split() if word in rules and word not in reached]
            yield _command(ctx, path, message, folder, ["make", best], "\n".join(rules[name] for name in reached))


def _rules_in(makefile: str) -> dict[str, str]:
    """By target, its prerequisites and its commands, with plain variables filled in."""
    values = dict(re.findall(r"(?m)^(\w+)\s*[:?]?=\s*(.*)", makefile))
    expanded = re.sub(r"\$[({](\w+)[)}]", lambda used: values.get(used[1], used[0]), makefile)
    return {target: body for targets, body in _RULE.findall(expanded) for target in targets.split()}


def _files_run_by(ctx: CheckupContext, folder: Path, text: str) -> str:
    files = (Path(os.path.normpath(folder / word)) for word in re.findall(r"[\w./-]+", text))
    return "".join(
        text_of(each) for each in files if each.suffix in _INTERPRETERS and ctx.relative(each) in ctx.tracked
    )


def _script_file(ctx: CheckupContext, path: str, message: str) -> Iterator[Finding]:
    scripts = [each for each in sorted(ctx.tracked) if _GENERATOR.search(each) and ctx.is_plain_file(each)][:30]
    candidates = [each for each in scripts if not _DOES_MORE.search(each) and ctx.root / each not in ctx.files]
    naming = [
        each
        for each in candidates
        if os.path.basename(path) in text_of(ctx.root / each) or _is_its_folder(ctx, path, each)
    ]
    # A script may get the path from a module of settings, and share only its words. That is too little to run it on.
    words = {word.rstrip("s") for word in re.findall(r"[a-z]{3,}", os.path.splitext(os.path.basename(path))[0].lower())}
    fits = naming or [each for each in candidates if any(word in os.path.basename(each).lower() for word in words)]
    if len(fits) != 1:
        return
    program = _INTERPRETERS[os.path.splitext(fits[0])[1]]
    if program == "python3" and (envs := [env for env in environments(ctx) if env.installed]):
        program = ctx.relative(envs[0].path / "bin/python")
    found = _command(ctx, path, message, ctx.root, [program, fits[0]], text_of(ctx.root / fits[0]))
    guess = Finding(kind=found.kind, message=message, remedy=f"{found.remedy}, if that is what makes it", is_cause=True)
    yield found if naming else guess


def _is_its_folder(ctx: CheckupContext, path: str, script: str) -> bool:
    """Whether the script names an ignored folder above the path, or is the kind of generator that its name shows."""
    return "/" in path and _closeness(ctx, path, ctx.root, text_of(ctx.root / script)) == 2


def _command(ctx: CheckupContext, path: str, message: str, folder: Path, words: list[str], text: str) -> Mendable:
    def require_safe() -> None:
        if "/" not in words[0]:
            require_program(words[0])
        if risky := re.search(
            rf"{REACHES_OUT}|\b(?:sudo|docker|curl|wget|git (?:clean|checkout))\b|\s\.env(?:\s|$)", text
        ):
            raise StepFailed(f"`{shlex.join(words)}` may reach beyond the checkout (it mentions `{risky[0]}`)")

    def run() -> str:
        # A generator expects the project's tools on its PATH, as they are in an activated environment.
        tools = [str(env.path / "bin") for env in environments(ctx) if env.installed]
        print(check_call(folder, *words, env={"PATH": os.pathsep.join([*tools, os.environ["PATH"]])}))
        return f"Ran `{shlex.join(words)}` to make {path}{'' if exists(ctx, path) else ', which it did not'}."

    return Mendable(
        kind="not-generated",
        message=message,
        remedy=f"Run {ctx.run_in(folder, shlex.join(words))}",
        is_cause=True,
        fix=Fix(
            playbook="generated-client",
            stage=Stage.GENERATE,
            apply=lambda: with_backup(ctx, run),
            require_safe=require_safe,
            confirm=_is_there(ctx, path),
        ),
    )


def _is_there(ctx: CheckupContext, path: str) -> Callable[[], None] | None:
    def confirm() -> None:
        if not exists(ctx, path):
            raise StepFailed(f"{path} is still missing")

    return confirm if is_the_error(ctx, path) else None
