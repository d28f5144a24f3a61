"""A native module that was compiled for another version of Node."""

import re
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_project import NAME, NodePackage, package_of
from resolverd.util.text import one_line, text_of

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
    # yarn 1 has no rebuild, and lays node_modules out as npm does.
    program = "npm" if project.lock.tool == "yarn" else project.program
    flags = ["--recursive"] if program == "pnpm" and project.members[1:] else []
    return project.root_package.run_with_backup(program, "rebuild", *flags, name)


def verify(ctx: RecipeContext) -> None:
    package, name, file = _diagnose(ctx)
    if (done := call(package.folder, "node", "-e", _LOAD, "--", file)).returncode:
        reason = done.stderr.partition("Error: ")[2] or done.stderr
        raise StepFailed(f"{name} does not load (are its install scripts allowed to run?): {one_line(reason, 400)}")


def _diagnose(ctx: RecipeContext) -> tuple[NodePackage, str, Path]:
    module, required = _MODULE.search(ctx.text), _REQUIRED.search(ctx.text)
    if not module or not required:
        raise StepFailed("the error does not say that a module was compiled for another Node")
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
    major = int(call(package.folder, "node", "-p", "parseInt(process.versions.node)").stdout)
    for folder in package.folders_up:
        ranges = {"engines": NodePackage(package.ctx, folder).table("engines").get("node", "")}
        ranges |= {name: text_of(folder / name).partition("#")[0].strip() for name in (".nvmrc", ".node-version")}
        for where, versions in ranges.items():
            if not allows(versions, major):
                raise StepFailed(
                    f"{where} asks for Node {versions}, but {major} is active; switch Node rather than rebuild"
                )


def allows(versions: str, major: int) -> bool:
    """Whether a range takes in some release of this major version, which is all that the ABI depends on."""

    def satisfies(operator: str, number: str, rest: str) -> bool:
        bound, is_round = int(number), not rest.strip(".0")
        below = major < bound if is_round else major <= bound
        above = major >= bound if rest else major > bound
        return {">=": major >= bound, ">": above, "<=": major <= bound, "<": below}.get(operator, major == bound)

    for choice in versions.split("||"):
        low, dash, high = choice.partition(" - ")
        terms = re.findall(r"([<>]=?)?[\s^~=v]{0,5}(\d{1,5})([\w.*]*)", f">={low} <={high}" if dash else choice)
        if all(satisfies(*term) for term in terms):
            return True
    return False
