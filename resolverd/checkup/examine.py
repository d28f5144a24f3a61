"""Runs every examiner, and ranks what they find."""

from collections.abc import Callable, Iterable

from resolverd.checkup.any_repo import (
    calls,
    circumstances,
    env_files,
    git_state,
    leftovers,
    missing_files,
    nested,
    programs,
    services,
    toolchains,
    variables,
    worktree_files,
)
from resolverd.checkup.any_repo.known_errors import known_errors
from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding, Mendable
from resolverd.checkup.node import builds, installs, tools
from resolverd.checkup.python import damage, environments, imports, versions
from resolverd.errors import explain
from resolverd.recipes.context import OtherFault, StepFailed

Examiner = Callable[[CheckupContext], Iterable[Finding]]

# Among findings that rank alike, the earlier examiner's comes first.
EXAMINERS: tuple[Examiner, ...] = (
    calls.slips,
    git_state.unfinished_work,
    git_state.submodules,
    git_state.incomplete_clone,
    worktree_files.included_files,
    nested.other_checkouts,
    installs.invalid_manifests,
    tools.package_manager,
    installs.shared_modules,
    installs.dependencies,
    installs.prepared_files,
    environments.dependencies,
    environments.other_environment,
    environments.foreign_environment,
    imports.other_copies,
    damage.lost_files,
    builds.outputs,
    builds.generated_code,
    env_files.env_files,
    missing_files.missing_files,
    leftovers.leftovers,
    leftovers.orphans,
    leftovers.abandoned_folders,
    tools.node_version,
    versions.python_version,
    toolchains.pinned_versions,
    services.ports,
    services.migrations,
    variables.variables,
)
# These go by the error's words, or guess. They are asked only if the checkout's state does not explain the error.
LAST_RESORTS: tuple[Examiner, ...] = (
    known_errors,
    versions.older_python,
    programs.missing_program,
    programs.unstartable_script,
    calls.bad_arguments,
    installs.undeclared_imports,
    imports.unresolved_imports,
    env_files.unset_variable,
    services.refused_connection,
    environments.inactive_environment,
    variables.inherited_variables,
    variables.absent_variables,
    circumstances.circumstances,
)


def examine(ctx: CheckupContext, gaps: list[str]) -> list[Finding]:
    """Returns the findings, the likeliest cause first. Adds to `gaps` why any examiner could not finish."""
    found = _ask(EXAMINERS, ctx, gaps)
    if ctx.has_report and not any(each.is_cause for each in found):
        found += _ask(LAST_RESORTS, ctx, gaps)
    unique: dict[tuple[str, str], Finding] = {}
    for each in sorted(found, key=_rank) if ctx.has_report else found:
        unique.setdefault((each.kind, each.remedy), each)
    return list(unique.values())


def _rank(finding: Finding) -> int:
    return 0 if finding.is_cause else 1 if isinstance(finding, Mendable) else 2


def _ask(examiners: Iterable[Examiner], ctx: CheckupContext, gaps: list[str]) -> list[Finding]:
    found: list[Finding] = []
    for examiner in examiners:
        try:
            for finding in examiner(ctx):
                found.append(finding)  # Those before a failure are kept.
        except OtherFault:
            continue
        except Exception as error:  # A manifest of an odd shape must not cost the other findings.
            why = str(error) if isinstance(error, StepFailed) else explain(error, ctx.root)
            gaps += [why] if why not in gaps else []
    return found
