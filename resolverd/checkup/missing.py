"""The files, and the command, that an error says are missing."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.checkup.context import CheckupContext
from resolverd.recipes.shared.node_project import package_of, tracked_packages
from resolverd.recipes.shared.python_project import tracked_projects
from resolverd.util.text import text_of

_ABSENT = re.compile(
    r"(?i)not found|no such file|ENOENT|does(?: not|n't) exist|missing|no matching files|No rule to make|create file"
    r"|(?:can(?:not|'t)|could(?: not|n't)|failed to|unable to) (?:find|open|read|resolve|load|access|stat|locate)"
    r"|can't cd|Directory nonexistent|is not in (?:std|GOROOT)|no required module provides"
    r"|not a (?:valid )?(?:file|directory)|no test files|\bno \S+ found"
)
# A name with no dot or slash counts as a path only in the system's own words for a missing one.
_BARE_NAME = re.compile(
    r"""(?:directory|ENOENT[^'"\n]{0,60}),? ?\w{0,10}:? ['"](\w[\w-]{0,100})['"]"""
    r"""|(?:[ '\u2018]|^)(\w[\w-]{0,100})['\u2019]?: [Nn]o such file|can't cd to (\w[\w-]{0,100})$"""
)
_HARMLESS = re.compile(r"(?i)\bwarn(?:ing)?\b|optional|skipping|using (?:the )?default|falling back")
_PYTHON_MODULE = re.compile(
    r"No module named '?(\w[\w.]{0,200})"
    r"|cannot import name '(\w{1,100})' from (?:partially initialized module )?'([\w.]{1,200})'"
)
_COMMAND = re.compile(
    r"""(?m)(?:(?:sh|make(?:\[\d+\])?|line \d+|env|\d): """
    r"""|^)['\u2018]?([\w.+-]{1,100})['\u2019]?: (?:[Cc]ommand not found|not found$)"""
    r"""|(?:make(?:\[\d+\])?|env): ['\u2018]?([\w+-]{1,100})['\u2019]?: No such file"""
    r"""|[Cc]ommand not found: ([\w.+-]{1,100})"""
    r"""|Command "([\w.-]{1,100})" not found|spawn(?:Sync)? ([\w-]{1,100}) ENOENT"""
    r"""|Failed to spawn: `?([\w.-]{1,100})"""
)
# What an import may leave off.
ENDINGS = ("", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".json", ".d.ts", ".vue", ".py", "/index.js", "/index.ts")
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|site-packages|\.git)(?:/|$)")
_MOST = 20


@dataclass(frozen=True)
class MissingFile:
    # As the error has it.
    spelt: str
    # Where in the checkout that may mean, from the root, the likeliest first. None of them exists.
    places: tuple[str, ...]
    # The command wanted to make it or remove it, so it is a folder that is missed.
    is_written: bool = False

    @property
    def forms(self) -> list[str]:
        """Each place with each ending that an import would try."""
        return [form for place in self.places for form in forms_of(place)]


def forms_of(place: str) -> list[str]:
    stems = dict.fromkeys([place, place.removesuffix(".js")])
    forms = [f"{place}/__init__.py", *(stem + end for stem in stems for end in ENDINGS)]
    return [*forms[1:], forms[0]] if "." not in os.path.basename(place) or len(stems) > 1 else forms[1:]


def exists(ctx: CheckupContext, place: str) -> bool:
    """Whether something is there. A compiled Python module has more in its name, and an empty folder is nothing."""
    full = f"{ctx.root}/{place}"
    if os.path.isdir(full):
        return any(name not in (".gitkeep", "__pycache__") for name in os.listdir(full))
    folder, name = os.path.split(full)
    siblings = os.listdir(folder) if os.path.isdir(folder) else []
    is_compiled = any(each.startswith(f"{name}.") and each.endswith(".so") for each in siblings)
    # A resolver lists each ending that it tried, as in index.js.json.
    tried_from = re.sub(r"(?<=js)(?:\.\w+|/index\.\w+)$", "", place)
    return is_compiled or any(os.path.exists(f"{ctx.root}/{form}") for form in (*forms_of(place), tried_from))


@functools.cache
def missing_files(ctx: CheckupContext) -> list[MissingFile]:
    found = []
    for spelt, places in _mentions(ctx):
        inside = dict.fromkeys(ctx.repo_path(os.path.realpath(each)) for each in places)
        relative = tuple(each for each in inside if each and each != "." and not _INSTALLED.search(each))
        # Without the command's folder, the path may be from any package's.
        elsewhere = [] if spelt[0] in "/-" or ctx.reported("cwd") else tracked_packages(ctx)[:_MOST]
        if (
            relative
            and not any(exists(ctx, each) for each in relative)
            and not any(os.path.exists(each.folder / spelt) for each in elsewhere)
        ):
            is_written = bool(
                ctx.says(rf"(?i)(?:create|remove|touch|write|mkdir|output file)[^\n]{{0,30}}{re.escape(spelt)}")
            )
            found.append(MissingFile(spelt, relative, is_written))
    return list(dict.fromkeys(found))[:_MOST]


def is_the_error(ctx: CheckupContext, path: str) -> bool:
    """Whether the report's message names the file. What only its trace misses, the command may do without."""
    return os.path.splitext(os.path.basename(path))[0] in ctx.report.message


def missing_command(ctx: CheckupContext) -> str:
    found = _COMMAND.search(ctx.text)
    return found[found.lastindex or 0] if found else ""


def _mentions(ctx: CheckupContext) -> Iterator[tuple[str, list[Path]]]:
    for module, member, package in _PYTHON_MODULE.findall(ctx.text):
        name = module.rstrip(".") or f"{package}.{member}"
        yield name, _python_places(ctx, name)
    if "go" in ctx.languages and ctx.says(r"cannot find package|vendor/modules\.txt"):
        yield "vendor", [ctx.root / "vendor"]
    for library in re.findall(r"cannot find -l([\w-]{1,100})", ctx.text):
        makefiles = (each / "Makefile" for each in reversed(ctx.folders_up(ctx.cwd)))
        made = (
            each.parent / path
            for each in makefiles
            for path in re.findall(rf"[\w/.-]*lib{library}\.\w+", text_of(each))
        )
        yield f"-l{library}", list(made)
    for line in (each[:1500] for each in ctx.text.splitlines() if _ABSENT.search(each)):
        if _PYTHON_MODULE.search(line) or "cannot find -l" in line or _HARMLESS.search(line):
            continue
        for word in (*ctx.words_like_paths(line), *map("".join, _BARE_NAME.findall(line))):
            word = re.sub(r"/?\*.*", "", word)
            # A bare name with a dot is more often an attribute or a version, unless the line is about files.
            is_file = (
                "/" in word
                or word.startswith(".env")
                or re.search(r"(?i)file|ENOENT|target|path|directory|cd to|no \S+ found", line)
            )
            if word and is_file and not re.fullmatch(r"v?[\d.]+|https?|.*(?:Error|Exception)", word):
                yield word, _places(ctx, word, ctx.files_in(line))


def _places(ctx: CheckupContext, word: str, on_its_line: list[Path]) -> list[Path]:
    if word.startswith("/"):
        return list(filter(None, [ctx.checkout_path(word)]))
    sources = [each for each in (*on_its_line, *ctx.files[:6]) if each.is_file() and not _INSTALLED.search(str(each))]
    beside = [each.parent for each in sources]
    packages = [package.folder for each in (*beside[:1], ctx.cwd) if (package := package_of(ctx, each))]
    if word.startswith(("@/", "~/", "$lib/")):
        rest = word.removeprefix("$") if word[0] == "$" else word[2:]
        return [folder / base / rest for folder in packages[:1] for base in ("src", ".", "app")]
    module = re.match(r"module\s+(\S+)", text_of(ctx.root / "go.mod"))
    if module and word.startswith(f"{module[1]}/"):
        return [ctx.root / word.removeprefix(f"{module[1]}/")]
    if ctx.says(rf"(?:module|package|resolve(?: import)?) ['\"]{re.escape(word)}['\"]") and word[0] != ".":
        return []  # A package's name.
    is_import = word.startswith(("./", "../"))
    is_beside = is_import or any(each.suffix in (".go", ".c", ".h", ".cpp") for each in on_its_line)
    folders = [*beside, ctx.cwd] if is_beside else [ctx.cwd, *packages, ctx.root]
    return [folder / word for folder in (*_folders_entered(ctx), *folders)]


def _folders_entered(ctx: CheckupContext) -> list[Path]:
    """Where the command went on to, as make or an echoed script says."""
    named = re.findall(r"Entering directory ['`](/[^'\n]+)|^[>$] cd ([\w./-]+) &&", ctx.text, re.MULTILINE)
    return [folder for each in named[-1:] if (folder := ctx.cwd / "".join(each)).is_dir()]


def _python_places(ctx: CheckupContext, module: str) -> list[Path]:
    """Where the module would be, if it is the repo's own."""
    top = module.partition(".")[0]
    sources = [each.parent for each in ctx.files if each.suffix == ".py" and not _INSTALLED.search(str(each))]
    homes = [home for project in tracked_projects(ctx) if (home := project.own_modules.get(top))]
    folders = dict.fromkeys([*homes, *sources[-1:], ctx.cwd, ctx.root, ctx.root / "src"])
    known = [each for each in folders if (each / top).is_dir() or (each / f"{top}.py").is_file()]
    if any((each / f"{top}.py").is_file() for each in known):
        return []
    return [folder / module.replace(".", "/") for folder in known or folders]
