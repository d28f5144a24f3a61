"""The import that failed in a report, who made it, and whether it works now."""

import itertools
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_project import NAME, NodePackage, package_of, packages
from resolverd.util.text import one_line

_SPEC = r"""['"]{1,2}(?P<spec>[^'"\n]{1,500})['"]{1,2}"""
_MEMBER = r"""['"](?P<member>[\w$]{1,200})['"]"""
_ERRORS = [
    rf"module {_SPEC} does not provide an export named {_MEMBER}",
    rf"Named export {_MEMBER} not found\. The requested module {_SPEC}",
    rf"{_SPEC} has no exported member (?:named )?{_MEMBER}",
    rf"(?:Cannot find (?:module|package|type definition file for)|Can't resolve|Could not resolve) {_SPEC}",
    rf"[Ff]ailed to resolve (?:import|entry for package) {_SPEC}",
    r"Qualified path resolution failed.{0,200}\s{1,5}Source path: (?P<spec>/.{1,500})",
]
_REQUIRER = re.compile(r"(?:Require stack:\s{1,20}- |imported from )(/.{1,1000})")
_NOT_EXPORTED = re.compile(
    rf"subpath '\.(/[^'\n]{{1,300}})' is not defined by \"exports\" in .{{1,500}}?/({NAME})/package"
)
_TYPES = re.compile(r"\bTS\d{4}\b|corresponding type declarations|has no exported member")
_PATH = re.compile(r"(?<![^\s'\"(`])(?:file://)?([\w@./~+\[\]-]{2,500})")
_SOURCE = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|astro)$")
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".d.ts", ".json", "/index.js", "/index.ts", "/index.d.ts")
_PROBE = """
import { createRequire } from 'node:module';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
const [spec, style, member] = process.argv.slice(1);
const ways = {
  require: () => createRequire(process.cwd() + '/').resolve(spec),
  import: () => fileURLToPath(import.meta.resolve(spec)),
};
const found = (style && import.meta.resolve ? [ways[style]] : Object.values(ways)).some((way) => {
  try { return statSync(way()).isFile(); } catch { return false; }
});
if (!found) { console.error('it does not resolve to a file'); process.exit(1); }
if (member && !(member in await import(spec))) { console.error(`it has no export ${member}`); process.exit(1); }
process.exit(0);
"""


class Dependency(NamedTuple):
    """A package by name, with the package that imports it and the one whose manifest declares it."""

    importer: NodePackage
    declarer: NodePackage
    name: str


@dataclass(frozen=True)
class Import:
    """What was imported, as the error spells it, and the named export if the error is about one."""

    ctx: RecipeContext
    spec: str
    member: str = ""

    @classmethod
    def from_report(cls, ctx: RecipeContext) -> "Import | None":
        if hidden := _NOT_EXPORTED.search(ctx.text):
            return cls(ctx, hidden[2] + hidden[1])
        return next(iter(cls.all_in_report(ctx)), None)

    @classmethod
    def all_in_report(cls, ctx: RecipeContext) -> "list[Import]":
        found = (each.groupdict() for error in _ERRORS for each in re.finditer(error, ctx.text))
        return list(dict.fromkeys(cls(ctx, each["spec"], each.get("member", "")) for each in found))[:50]

    @property
    def name(self) -> str | None:
        """The package, unless this is a path or an alias."""
        found = re.match(rf"({NAME})(?:/|$)", self.spec.rpartition("/node_modules/")[2])
        return found[1] if found else None

    def require_name(self) -> str:
        if not self.name:
            raise OtherFault(f"{self.spec} is a path or an alias, not a package")
        return self.name

    @property
    def is_from_tsc(self) -> bool:
        return bool(_TYPES.search(self.ctx.text))

    def verify(self, importer: NodePackage) -> None:
        source = failing_path(self.ctx, ignoring=self.spec)
        if self.is_from_tsc and (tsc := importer.binary("tsc")):
            return self._ask_tsc(importer, tsc, source)
        spec, text = self.spec, self.ctx.text
        if spec.startswith("/"):
            if not (path := self.ctx.checkout_path(spec)):
                raise StepFailed(f"{spec} is outside this repo")
            # Node names the file that it guessed at, which need not be the package's entry.
            spec = self.name if self.name and "Cannot find package" in text else str(path)
        style = "import" if "imported from" in text else "require" if "Require stack" in text else ""
        # When a dependency is what asked, the answer depends on where that is installed.
        requirer = _requirer(self.ctx) or source
        folder = requirer.parent if requirer and requirer.is_file() else importer.folder
        done = importer.run_node(_PROBE, spec, style, self.member, folder=folder)
        if done.returncode:
            raise StepFailed(f"importing {self.spec} fails: {one_line(done.stderr, 300)}")
        return None

    def _ask_tsc(self, importer: NodePackage, tsc: Path, source: Path | None) -> None:
        """Fails if tsc still rejects this import, or never looks at its file. Other type errors do not count."""
        nearest_first = (
            sorted(each.glob("tsconfig*.json"), key=lambda path: len(path.name)) for each in importer.folders_up
        )
        for config in itertools.chain.from_iterable(nearest_first):
            flags = ["--noEmit", "--listFiles", "--pretty", "false", "--composite", "false", "--incremental", "false"]
            lines = call(config.parent, tsc, "-p", config.name, *flags).stdout.splitlines()
            errors = [line for line in lines if "error TS" in line]
            for line in errors:
                # After a fault in the syntax or the options, tsc does not go on to check the imports.
                is_early = re.search(r"error TS(?:1[01]\d\d|5\d{3}):", line)
                if is_early or re.search(rf"""['"]{re.escape(self.spec)}['"]""", line):
                    raise StepFailed(f"tsc says: {one_line(line, 300)}")
            if any(line == str(source) if source and source.is_file() else line.startswith("/") for line in lines):
                return
        raise StepFailed(f"no tsconfig beside or above {importer} covers the file that imports {self.spec}")


def _requirer(ctx: RecipeContext) -> Path | None:
    """The file that Node says made the import."""
    if not (found := _REQUIRER.search(ctx.text)):
        return None
    # A report may have been put on one line.
    mentioned = re.split(r" (?:at |- |Did you mean)|\\n", found[1])[0].strip()
    if not (path := ctx.checkout_path(mentioned) or _tracked_suffix(ctx, Path(mentioned))):
        raise OtherFault(f"the import was made by {mentioned}, which is outside this repo")
    return path


def _tracked_suffix(ctx: RecipeContext, path: Path) -> Path | None:
    """The tracked file that the path ends with. A reporter in a sandbox has the repo under another root."""
    if os.path.lexists(path) or "node_modules" in path.parts:
        return None
    tails = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
    return next((ctx.root / tail for tail in tails if tail in ctx.tracked), None)


def installed_importer(ctx: RecipeContext, name: str) -> NodePackage | None:
    """The installed package that made the import, if its own manifest declares what it asked for."""
    requirer = _requirer(ctx)
    if requirer and (found := re.match(rf".*/node_modules/{NAME}(?=/)", str(requirer))):
        package = NodePackage(ctx, Path(found[0]))
        return package if package.folders_up and name in package.table("dependencies") else None
    return None


def failing_path(ctx: RecipeContext, ignoring: str = "") -> Path | None:
    """The first file or folder of the repo's own that the report points to."""
    if (requirer := _requirer(ctx)) and "node_modules" not in requirer.parts and requirer.is_file():
        return requirer
    # The root is masked, since it may hold spaces and other characters that end a path.
    text = ctx.text.replace(str(ctx.root), "/+root+")
    for word in [*_PATH.findall(text)[:200], *ctx.report.affected_files]:
        word = word.replace("/+root+", str(ctx.root)).rstrip(".")
        if word == ignoring or "node_modules" in word or "/.pnp." in word:
            continue
        if word.startswith("/"):
            if (path := ctx.checkout_path(word)) and (os.path.exists(path) or path.name == "[eval]"):
                return path.parent if path.name == "[eval]" else path
        elif _SOURCE.search(word) and (found := ctx.locate(word, ctx.tracked)):
            return ctx.root / found
    return None


def failing_package(ctx: RecipeContext, ignoring: str = "") -> NodePackage | None:
    return package_of(ctx, source) if (source := failing_path(ctx, ignoring)) else None


def declared_anywhere(ctx: RecipeContext, names: Collection[str]) -> list[Dependency]:
    return [Dependency(each, each, name) for each in packages(ctx) for name in names if name in each.declared]


def find_dependencies(ctx: RecipeContext, *names: str, ignoring: str = "") -> list[Dependency]:
    """The failing package's nearest declaration of one of the names. If the report shows no package, all of them."""
    importer = failing_package(ctx, ignoring)
    declarers = importer.with_parents if importer else packages(ctx)
    found = [Dependency(importer or each, each, name) for each in declarers for name in names if name in each.declared]
    if found:
        return found[:1] if importer else found
    raise StepFailed(f"{names[0]} is not declared in {importer or 'any package.json'}, and adding it is a code change")


def file_for(path: Path) -> Path | None:
    """The file that an import of this path would load."""
    stems = {str(path), str(path).removesuffix(".js")}
    return next((Path(stem + end) for stem in stems for end in _ENDINGS if os.path.isfile(stem + end)), None)
