"""Examines node_modules: what is missing or behind, and what an install prepares besides."""

import functools
import json
import re
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.failing_code import imports_any
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_command
from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared import node_modules
from resolverd.recipes.shared.node_commands import provides
from resolverd.recipes.shared.node_drift import Drift, drift_of, unlocked
from resolverd.recipes.shared.node_import import Import, failing_package, file_for, installed_importer
from resolverd.recipes.shared.node_project import NodePackage, NodeProject, package_of, projects_of, tracked_packages
from resolverd.recipes.shared.node_scripts import require_local_script
from resolverd.util.text import text_of

_FROZEN_REFUSAL = (
    r"can only install packages when|OUTDATED_LOCKFILE|lockfile needs to be updated|YN0028|lockfile is frozen"
)
_HOOK_TOOLS = re.compile(r"\b(?:husky|lefthook|simple-git-hooks)\b")
_SETUP_SCRIPTS = ("postinstall", "prepare")


@functools.cache
def concerned_projects(ctx: CheckupContext) -> list[NodeProject]:
    every = projects_of(tracked_packages(ctx))
    return [each for each in every if ctx.concerns(each.folder, "node", is_only_one=len(every) == 1)]


def invalid_manifests(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a package.json that is not JSON, which every other examiner reads as one that declares nothing."""
    for package in tracked_packages(ctx):
        if package.manifest or not ctx.concerns(package.folder, "node"):
            continue
        try:
            json.loads(text_of(package.folder / "package.json"))
        except json.JSONDecodeError as error:
            yield Finding(
                kind="invalid-manifest",
                message=f"{package} is not valid JSON at line {error.lineno}, column {error.colno}",
                remedy=f"Correct {package} there; it allows no comments and no comma before a closing bracket",
                is_cause=bool(ctx.says(r"EJSONPARSE|INVALID_PACKAGE_CONFIG|JSON_PARSE|\bJSON\b.{0,200}package\.json")),
            )


def dependencies(ctx: CheckupContext) -> Iterator[Finding]:
    for project in concerned_projects(ctx):
        try:
            drift = [*drift_of(project), *_damaged(ctx, project)]
            # Parsing a large lockfile is slow, so one that nothing else casts doubt on is taken as right.
            behind = unlocked(project) if drift or project.program == "npm" or ctx.says(_FROZEN_REFUSAL) else []
        except StepFailed as failure:
            yield _unusable_lockfile(ctx, project, str(failure))
            continue
        if behind:
            yield _outdated_lockfile(ctx, project, behind, drift)
        elif drift:
            yield _not_installed(ctx, project, drift)


def ensure_installed(project: NodeProject) -> str:
    """Installs if need be, for a remedy that runs one of the project's scripts. Returns the notes."""
    return _install(project) if drift_of(project) else ""


def require_installable(ctx: CheckupContext, project: NodeProject) -> None:
    project.require_tool()
    if drift_of(project):
        if not ctx.has_report and unlocked(project):
            raise StepFailed(f"{project.lockfile.name} must be brought up to date first")
        _require_safe(project)


def _not_installed(ctx: CheckupContext, project: NodeProject, drift: list[Drift]) -> Mendable:
    blamed = _blamed(ctx, project, drift)
    modules = ctx.relative(project.folder / "node_modules")
    if (project.folder / "node_modules").exists():
        message = (
            f"{modules} is out of step: {name_some([*blamed, *(each for each in drift if each not in blamed)], 3)}"
        )
    else:
        message = f"the dependencies of {project.root_package} are not installed: there is no {modules}"
    command = node_modules.install_command(project) if project.lockfiles else f"{project.program} install"
    is_missing = not any(each.installed for each in blamed or drift)
    return Mendable(
        kind="node-dependencies",
        message=message,
        remedy=f"Run {ctx.run_in(project.folder, command)}",
        is_cause=bool(blamed),
        is_loaded=imports_any(ctx, (each.name for each in drift if each.installed)),
        is_own_words=all(map(_is_plain, drift)),
        needs_no_fixer=is_missing,
        fix=Fix(
            playbook="node-install" if is_missing else "node-stale",
            stage=Stage.INSTALL,
            apply=lambda: f"Found that {message}. {_install(project, ctx)}",
            require_safe=lambda: _require_safe(project),
            confirm=(lambda: confirm_imports(ctx)) if project.lockfiles and Import.from_report(ctx) else None,
        ),
    )


def _is_plain(drift: Drift) -> bool:
    """A version, or the name of a lost file or command, is a text that the package's author chose."""
    return bool(re.fullmatch(r"[\w.+-]{0,60}", drift.installed)) and not drift.wanted.startswith("has lost")


def _outdated_lockfile(ctx: CheckupContext, project: NodeProject, behind: list[str], drift: list[Drift]) -> Finding:
    lockfile, is_refused = ctx.relative(project.lockfile), bool(ctx.says(_FROZEN_REFUSAL))
    finding = Finding(
        kind="node-lockfile",
        message=f"{lockfile} is behind the manifests: it lacks {name_some(behind)}",
        remedy=f"Run {ctx.run_in(project.folder, f'{project.program} install')}, and commit {lockfile}",
        is_cause=is_refused or bool(_blamed(ctx, project, drift)),
        is_own_words=True,
    )
    if is_refused or not drift or not ctx.has_report:
        return finding
    fix = Fix(
        playbook="node-install",
        stage=Stage.INSTALL,
        apply=lambda: f"{_install(project)} {lockfile} is as it was, and still lacks {name_some(behind)}.",
        require_safe=lambda: _require_safe(project),
    )
    return Mendable(**vars(finding), fix=fix)


def _unusable_lockfile(ctx: CheckupContext, project: NodeProject, why: str) -> Finding:
    remedy = "Settle which lockfile holds, and that it is whole; then install from it"
    if "conflict" in why:
        remedy = f"Finish the merge; {ctx.run_in(project.folder, f'{project.program} install')} settles the lockfile"
    is_cause = bool(Import.from_report(ctx) or missing_command(ctx)) and not (project.folder / "node_modules").exists()
    return Finding(kind="node-lockfile", message=why, remedy=remedy, is_cause=is_cause or bool(ctx.says("(?i)lock")))


def _is_frozen(project: NodeProject) -> bool:
    return bool(project.lockfiles) and not unlocked(project)


def _require_safe(project: NodeProject) -> None:
    (node_modules.require_safe_install if _is_frozen(project) else node_modules.require_safe_unlocked_install)(project)


def _install(project: NodeProject, ctx: CheckupContext | None = None) -> str:
    if not _is_frozen(project):
        return node_modules.install_unlocked(project)
    notes = node_modules.install(project)
    return node_modules.reinstall(project) if drift_of(project) or (ctx and any(_damaged(ctx, project))) else notes


def _blamed(ctx: CheckupContext, project: NodeProject, drift: list[Drift]) -> list[Drift]:
    """The packages that the error names, or whose command it misses."""
    imported, command = {each.name for each in Import.all_in_report(ctx)}, missing_command(ctx)
    imported |= {f"@types/{name}" for name in imported}
    names = {each.name for each in drift}
    if command:
        declared = ((member, name) for member in project.members for name in member.required if name in names)
        imported |= {name for member, name in declared if provides(member, name, command)}
    if ctx.says(r"node_modules missing|node_modules state file|seem to have been installed|ELSPROBLEMS"):
        return drift
    return [each for each in drift if each.name in imported or f"node_modules/{each.name}/" in ctx.text]


def _damaged(ctx: CheckupContext, project: NodeProject) -> Iterator[Drift]:
    """Yields the packages that the error names, and that have a manifest but not the file that it calls main."""
    for name in dict.fromkeys(filter(None, (each.name for each in Import.all_in_report(ctx)))):
        folder = project.folder / "node_modules" / name
        manifest = project.root_package.installed(name) if folder.is_dir() else {}
        is_ours = "node_modules" not in ctx.relative(folder.resolve())
        if manifest and not is_ours and "exports" not in manifest and not name.startswith("@types/"):
            main = str(manifest.get("main") or ("" if "bin" in manifest or "types" in manifest else "index.js"))
            if main and not file_for(folder / main):
                yield Drift(name, wanted=f"has lost its {main}, as after an interrupted install")


def confirm_imports(ctx: CheckupContext) -> None:
    """Fails unless every import that the error names now works."""
    for failed in Import.all_in_report(ctx):
        if not (importer := failing_package(ctx, ignoring=failed.spec) or package_of(ctx, ctx.cwd)):
            raise StepFailed(f"the error does not show which package imports {failed.spec}")
        failed.verify(importer)


def shared_modules(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a node_modules that is another checkout's, whose links lead to that checkout's workspace members."""
    for project in concerned_projects(ctx):
        modules = project.folder / "node_modules"
        other = next((each for each in ctx.other_checkouts if modules.resolve().is_relative_to(each)), None)
        if other and modules.is_symlink() and not ctx.folders_up(modules.resolve()):
            is_named = f"{other}/" in ctx.text.replace(f"{ctx.root}/", "") or ctx.says(r"(?i)symlink")
            if project.members[1:] or is_named:
                install = node_modules.install_command(project) if project.lockfiles else f"{project.program} install"
                yield Finding(
                    kind="other-copy",
                    message=(
                        f"{ctx.relative(modules)} is a link into the checkout {other}, so imports get that one's code"
                    ),
                    remedy=f"Run {ctx.run_in(project.folder, f'rm node_modules && {install}')}",
                    is_cause=bool(is_named),
                    needs_no_fixer=True,
                )


def prepared_files(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds an install that skipped the project's own scripts, which set up git hooks and apply patches."""
    for project in concerned_projects(ctx):
        package = project.root_package
        if not (project.folder / "node_modules").is_dir():
            continue
        for name, script in ((name, package.table("scripts").get(name, "")) for name in _SETUP_SCRIPTS):
            if "patch-package" in script and (patch := next(_unapplied_patches(package), None)):
                yield _run_again(ctx, package, name, f"{patch} is not applied to node_modules", is_cause=False)
            elif _HOOK_TOOLS.search(script) and (hooks := _missing_hooks(ctx, package, script)):
                is_cause = bool(ctx.says(r"\.husky/|lefthook"))
                if is_cause or not ctx.has_report:
                    yield _run_again(ctx, package, name, f"the git hooks are not set up: {hooks}", is_cause=is_cause)


def _run_again(ctx: CheckupContext, package: NodePackage, script: str, message: str, *, is_cause: bool) -> Mendable:
    program = package.project.program
    return Mendable(
        kind="install-scripts",
        message=message,
        remedy=f"Run {ctx.run_in(package.folder, f'{program} run {script}')}",
        is_cause=is_cause,
        needs_no_fixer=True,
        fix=Fix(
            playbook="node-install",
            stage=Stage.GENERATE,
            apply=lambda: package.run_with_backup(program, "run", script),
            require_safe=lambda: require_local_script(package, script),
        ),
    )


def _missing_hooks(ctx: CheckupContext, package: NodePackage, script: str) -> str:
    # Only husky leaves a sign that is the same in every checkout. Whoever turned it off has no use for the hooks.
    folder = package.folder / ".husky"
    is_missing = "husky" in script and folder.is_dir() and not (folder / "_").is_dir() and ctx.variable("HUSKY") != "0"
    return f"there is no {ctx.relative(folder)}/_" if is_missing else ""


def _unapplied_patches(package: NodePackage) -> Iterator[str]:
    for patch in sorted(package.folder.glob("patches/*.patch")):
        for part in text_of(patch).split("\n+++ b/")[1:]:
            name, *lines = part.partition("\ndiff --git")[0].splitlines()
            text = text_of(package.folder / name) if name.startswith("node_modules/") and ".." not in name else ""
            if text and any(line[1:].strip() not in text for line in lines if line.startswith("+")):
                yield package.ctx.relative(patch)


def undeclared_imports(ctx: CheckupContext) -> Iterator[Finding]:
    for failed in Import.all_in_report(ctx):
        name = failed.name
        importer = failing_package(ctx, ignoring=failed.spec) or package_of(ctx, ctx.cwd)
        if not name or not importer or failed.member or importer.installed(name) or installed_importer(ctx, name):
            continue
        # tsconfig, or a tool's settings, can make any name an alias for the repo's own files.
        is_alias = any(f'"{name.partition("/")[0]}' in text_of(each / "tsconfig.json") for each in importer.folders_up)
        is_alias = is_alias or any(
            f"/{failed.spec}." in f"/{path}" or f"/{failed.spec}/index." in f"/{path}" for path in ctx.tracked
        )
        if is_alias or any(name in each.declared for each in importer.with_parents):
            continue
        project = importer.project
        member = " (it is a member of this workspace)" if project.member(name) else ""
        add = f"{project.program} {'install' if project.program == 'npm' else 'add'} {name}"
        yield Finding(
            kind="undeclared-dependency",
            message=f"{name} is imported, but is not installed, and is not declared in {importer}{member}",
            remedy=(
                f"Correct the import or, if that is the package that you mean, run {ctx.run_in(importer.folder, add)}"
            ),
            is_cause=True,
        )
