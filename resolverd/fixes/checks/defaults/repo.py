"""Gathers the checks of each ecosystem and project in a repo."""

from collections.abc import Callable
from dataclasses import replace

from resolverd.config.repos import Repo
from resolverd.fixes.checks.defaults import compiled, node, python
from resolverd.fixes.checks.defaults.found import TEST, Found, Project
from resolverd.fixes.workspace.environments import environments_in, outside_environment
from resolverd.fixes.workspace.projects import has_any, project_folders
from resolverd.util.process.environment import inherited

# By what its tests are called when an earlier one has the name `test`.
_ECOSYSTEMS: dict[str, Callable[[Project], Found]] = {
    "node": node.find,
    "pytest": python.find,
    "cargo": compiled.cargo,
    "go": compiled.go,
    "maven": compiled.maven,
    "gradle": compiled.gradle,
}


def default_checks(repo: Repo) -> Found:
    top = Project(repo.path, repo.path, inherited(repo.settings.pass_env), repo.trusted)
    if stated := repo.foundation.bug_fix.test_commands:
        tests = {TEST if number == 1 else f"{TEST}-{number}": each for number, each in enumerate(stated, 1)}
        return Found(node.besides_tests(top) | tests)
    found, at_top = Found(), {label: find(top) for label, find in _ECOSYSTEMS.items()}
    for label, each in at_top.items():
        found = found.joined(each, label)
    for project in (replace(top, folder=folder) for folder in project_folders(repo.path)[1:]):
        # Beside a main project, one that nobody has installed is seldom worked on, and its checks could not run.
        if TEST in found.checks and not _is_installed(project):
            continue
        for label, find in _ECOSYSTEMS.items():
            # Tests at the top are taken to cover the members of their workspace.
            if TEST not in at_top[label].checks and TEST in (inner := find(project)).checks:
                found = found.joined(inner.inside(project.folder.name), label)
    return found


def _is_installed(project: Project) -> bool:
    folder = project.folder
    environment = environments_in(folder) or outside_environment(folder, project.variables)
    return bool(environment) or has_any(folder, "node_modules", "target", "go.sum", ".gradle")
