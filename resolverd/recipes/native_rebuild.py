"""A native module that was compiled for another version of Node."""

import re
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_project import NAME, NodePackage, package_of
from resolverd.recipes.shared.node_versions import unmet_pin
from resolverd.util.text import one_line

_MODULE = re.compile(r"The module '([^'\n]{1,1000}\.node)'")
_REQUIRED = re.compile(r"requires\s+NODE_MODULE_VERSION (\d{1,6})")
_LOAD = "process.dlopen({exports: {}}, process.argv[1]); process.exit(0)"


def when(ctx: RecipeContext) -> None:
    package, name, file = _diagnose(ctx)
    project = package.project
    if not file.is_file():
        raise StepFailed(f"{name} is not installed, or was never compiled")
    if not file.resolve().is_relative_to(project.folder):
        raise StepFailed(f"{name} is linked from outside this project, where others may use it")
    if any("electron" in member.declared for member in project.members):
        raise StepFailed("this project uses Electron, whose modules are built for it rather than for Node")
    _require_right_node(package)
    project.require_tool()


def run(ctx: RecipeContext) -> str:
    package, name, _ = _diagnose(ctx)
    project = package.project
    # yarn 1 and bun have no rebuild, and lay node_modules out as npm does.
    program = "npm" if project.lock.tool in ("yarn", "bun") else project.program
    flags = ["--recursive"] if program == "pnpm" and project.members[1:] else []
    return project.root_package.run_with_backup(program, "rebuild", *flags, name, needs_scripts_of=name)


def verify(ctx: RecipeContext) -> None:
    package, name, file = _diagnose(ctx)
    if (done := call(package.folder, "node", "-e", _LOAD, "--", file)).returncode:
        reason = done.stderr.partition("Error: ")[2] or done.stderr
        raise StepFailed(f"{name} does not load (are its install scripts allowed to run?): {one_line(reason, 400)}")


def _diagnose(ctx: RecipeContext) -> tuple[NodePackage, str, Path]:
    module, required = _MODULE.search(ctx.text), _REQUIRED.search(ctx.text)
    if not module or not required:
        raise OtherFault("the error does not say that a module was compiled for another Node")
    file = ctx.checkout_path(module[1])
    name = re.match(rf"({NAME})/", str(file).rpartition("/node_modules/")[2])
    if not file or not name or not (package := package_of(ctx, file)):
        raise StepFailed(f"{module[1]} is not in a package that this repo installed")
    # Only what an install put here is ever loaded.
    if not package.project.lock.lists(name[1]):
        raise StepFailed(f"{name[1]} is not in {package.project.lock.file.name}")
    ours = call(package.folder, "node", "-p", "process.versions.modules").stdout.strip()
    if ours != required[1]:
        raise StepFailed(
            f"the error came from another Node, or Electron: it needs ABI {required[1]}, and ours is {ours}"
        )
    return package, name[1], file


def _require_right_node(package: NodePackage) -> None:
    active = call(package.folder, "node", "-p", "process.versions.node").stdout.strip()
    if pin := unmet_pin(package, active):
        asked = f"{pin.where} asks for Node {pin.versions}"
        raise StepFailed(f"{asked}, but {active} is active; switch Node rather than rebuild")
