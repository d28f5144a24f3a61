"""The import that a report complains of, and whether that very import works now."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import NAME, Package, call, inside, is_ignored, owner, packages
from resolverd.util.text import one_line

_SPEC = r"""['"]{1,2}(?P<spec>[^'"\n]{1,500})['"]{1,2}"""
_MEMBER = r"""['"](?P<member>[\w$]{1,200})['"]"""
_SIGNS = [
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


@dataclass(frozen=True)
class Import:
    case: RecipeContext
    spec: str
    member: str = ""

    @classmethod
    def of(cls, case: RecipeContext) -> "Import | None":
        if hidden := _NOT_EXPORTED.search(case.text):
            return cls(case, hidden[2] + hidden[1])
        found = next(filter(None, (re.search(sign, case.text) for sign in _SIGNS)), None)
        return cls(case, found["spec"], found.groupdict().get("member", "")) if found else None

    @property
    def name(self) -> str | None:
        """The package, unless this is a path or an alias."""
        found = re.match(rf"({NAME})(?:/|$)", self.spec.rpartition("/node_modules/")[2])
        return found[1] if found else None

    @property
    def is_typed(self) -> bool:
        return bool(_TYPES.search(self.case.text))

    def check(self, importer: Package) -> None:
        source = origin(self.case, but=self.spec)
        if self.is_typed and (tsc := importer.binary("tsc")):
            return self._ask_tsc(importer, tsc, source)
        spec, text = self.spec, self.case.text
        if spec.startswith("/"):
            if not (path := inside(self.case, spec)):
                raise StepFailed(f"{spec} is outside this repo")
            # Node names the file that it guessed at, which need not be the package's entry.
            spec = self.name if self.name and "Cannot find package" in text else str(path)
        style = "import" if "imported from" in text else "require" if "Require stack" in text else ""
        # When a dependency is what asked, the answer depends on where that is installed.
        asker = _requirer(self.case) or source
        folder = asker.parent if asker and asker.is_file() else importer.folder
        done = importer.node(_PROBE, spec, style, self.member, folder=folder)
        if done.returncode:
            raise StepFailed(f"importing {self.spec} fails: {one_line(done.stderr, 300)}")
        return None

    def _ask_tsc(self, importer: Package, tsc: Path, source: Path | None) -> None:
        """Other type errors do not count, but a run that never looked at the file proves nothing."""
        for config in sorted(importer.folder.glob("tsconfig*.json"), key=lambda path: len(path.name)):
            flags = ["--noEmit", "--listFiles", "--pretty", "false", "--composite", "false", "--incremental", "false"]
            lines = call(importer.folder, str(tsc), "-p", config.name, *flags).stdout.splitlines()
            errors = [line for line in lines if "error TS" in line]
            for line in errors:
                # After a fault in the syntax or the options, tsc does not go on to check the imports.
                is_early = re.search(r"error TS(?:1[01]\d\d|5\d{3}):", line)
                if is_early or re.search(rf"""['"]{re.escape(self.spec)}['"]""", line):
                    raise StepFailed(f"tsc says: {one_line(line, 300)}")
            if any(line == str(source) if source and source.is_file() else line.startswith("/") for line in lines):
                return
        raise StepFailed(f"no tsconfig beside {importer} covers the file that imports {self.spec}")


def _requirer(case: RecipeContext) -> Path | None:
    """The file that Node says made the import."""
    if not (found := _REQUIRER.search(case.text)):
        return None
    # A report may have been put on one line.
    mentioned = re.split(r" (?:at |- |Did you mean)|\\n", found[1])[0].strip()
    if not (path := inside(case, mentioned) or _seen_from_elsewhere(case, Path(mentioned))):
        raise StepFailed(f"the import was made by {mentioned}, which is outside this repo")
    return path


def _seen_from_elsewhere(case: RecipeContext, path: Path) -> Path | None:
    """A reporter in a sandbox has the repo under another root, which is not on this machine."""
    if os.path.lexists(path) or "node_modules" in path.parts:
        return None
    tails = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
    return next((case.root / tail for tail in tails if tail in case.tracked), None)


def asking_dependency(case: RecipeContext, name: str) -> Package | None:
    """The installed package that made the import, if its own manifest declares what it asked for."""
    asker = _requirer(case)
    if asker and (found := re.match(rf".*/node_modules/{NAME}(?=/)", str(asker))):
        package = Package(case, Path(found[0]))
        return package if package.upwards() and name in package.table("dependencies") else None
    return None


def origin(case: RecipeContext, but: str = "") -> Path | None:
    """The first file or folder of the repo's own that the report points to."""
    if (asker := _requirer(case)) and "node_modules" not in asker.parts and asker.is_file():
        return asker
    # The root is masked, since it may hold spaces and other characters that end a path.
    text = case.text.replace(str(case.root), "/+root+")
    for word in [*_PATH.findall(text)[:200], *case.report.affected_files]:
        word = word.replace("/+root+", str(case.root)).rstrip(".")
        if word == but or "node_modules" in word or "/.pnp." in word:
            continue
        if word.startswith("/"):
            if (path := inside(case, word)) and (os.path.exists(path) or path.name == "[eval]"):
                return path.parent if path.name == "[eval]" else path
        elif _SOURCE.search(word) and (found := case.locate(word, case.tracked)):
            return case.root / found
    return None


def origin_package(case: RecipeContext, but: str = "") -> Package | None:
    return owner(case, source) if (source := origin(case, but)) else None


def importers(case: RecipeContext, *names: str, but: str = "") -> list[tuple[Package, Package, str]]:
    """Who wants one of these packages, whose manifest declares it, and under which name."""
    if known := origin_package(case, but):
        found = [(known, each, name) for each in known.with_those_above() for name in names if name in each.declared][
            :1
        ]
    else:
        found = [(each, each, name) for each in packages(case) for name in names if name in each.declared]
    if not found:
        raise StepFailed(f"{names[0]} is not declared in {known or 'any package.json'}, and adding it is a code change")
    return found


def file_for(path: Path) -> Path | None:
    stems = {str(path), str(path).removesuffix(".js")}
    return next((Path(stem + end) for stem in stems for end in _ENDINGS if os.path.isfile(stem + end)), None)


def would_be_ignored(case: RecipeContext, path: Path) -> bool:
    return any(is_ignored(case, Path(f"{path}{end}")) for end in ("", ".ts", ".js", "/index.js"))
