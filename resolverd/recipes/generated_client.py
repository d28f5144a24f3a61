"""Generated code that git ignores and nobody has generated yet. No database is ever touched."""

import os
import re
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import Package, inside, must, owner
from resolverd.recipes.node_import import Import, file_for, importers, origin, would_be_ignored
from resolverd.recipes.tracked import watched
from resolverd.util.text import decode, one_line

_PRISMA = re.compile(r"@prisma/client|\.prisma/client")
_GENERATED = re.compile(r"(?:^|[/_.-])(?:generated|gen)(?:[/_.-]|$)")
_SCHEMA = re.compile(r"\.(?:prisma|graphqls?|gql|proto)$|(?:schema|openapi|swagger)[^/]*\.(?:json|ya?ml)$")
_SCRIPT = re.compile(r"(?:[\w-]+:)?(?:generate|codegen|gen)(?::[\w-]+)?")
_RISKY = re.compile(r"migrat|\b(?:push|pull|reset|seed|deploy|drop|drizzle-kit|nux[ti]|npx|dlx|bunx)\b")
# Until it is generated, Prisma's client is a placeholder that loads well and throws when it is used.
_PRISMA_PROBE = """
import { createRequire } from 'node:module';
const client = createRequire(process.cwd() + '/')('@prisma/client');
if (!client.Prisma?.ModelName) { console.error('it is only the placeholder'); process.exit(1); }
process.exit(0);
"""


def when(case: RecipeContext) -> None:
    wanted, package, output = _choose(case)
    schemas = _schemas(package)
    if not schemas:
        raise StepFailed("git tracks no schema to generate a client from")
    if output and file_for(output):
        raise StepFailed(f"{wanted.spec} exists already")
    if not output:
        text = "\n".join(decode(each.read_bytes()) for each in schemas if each.suffix == ".prisma")
        if re.search(r"^\s*output\s*=(?!.*node_modules)", text, re.MULTILINE):
            raise StepFailed("the schema sends the client to a custom output, which is what the code should import")
        if wanted.member not in ("", "Prisma", "PrismaClient", *re.findall(r"(?:model|enum|type|view)\s+(\w+)", text)):
            raise StepFailed(f"the schema has no {wanted.member}, so generating again would not add it")
    package.need_install()
    _command(package, is_prisma=not output or "prisma" in wanted.spec)
    package.project.need_tool()


def run(case: RecipeContext) -> str:
    wanted, package, output = _choose(case)
    command = _command(package, is_prisma=not output or "prisma" in wanted.spec)
    return watched(case, lambda: f"Ran {must(package.folder, *command)} for {package}.")


def verify(case: RecipeContext) -> None:
    wanted, package, output = _choose(case)
    if not output:
        if (done := package.node(_PRISMA_PROBE)).returncode:
            raise StepFailed(f"@prisma/client is not generated: {one_line(done.stderr, 300)}")
        if wanted.member:
            wanted.check(package)
    elif not file_for(output):
        raise StepFailed(f"{wanted.spec} is missing")
    elif wanted.is_typed or wanted.member or re.search("Require stack|imported from", case.text):
        # Otherwise a bundler asked, and it finds files and aliases that Node does not.
        wanted.check(package)


def _choose(case: RecipeContext) -> tuple[Import, Package, Path | None]:
    """The import, the package that generates it, and where it should be: None for Prisma's own place."""
    wanted = Import.of(case)
    if _PRISMA.search(wanted.spec) if wanted else "@prisma/client did not initialize" in case.text:
        found = importers(case, "@prisma/client")
        holders = [declarer for _, declarer, _ in found if _schemas(declarer, nearby=True)] or [found[0][1]]
        if len(holders) > 1:
            raise StepFailed("several packages have a Prisma schema, and the error points to none of them")
        return wanted or Import(case, "@prisma/client"), holders[0], None
    if not wanted or not _GENERATED.search(wanted.spec.removeprefix(str(case.root))):
        raise StepFailed("the error is not about generated code")
    source = origin(case, but=wanted.spec)
    places = [place for place in _places(case, wanted.spec, source) if would_be_ignored(case, place)]
    output = next(filter(file_for, places), places[0]) if places else None
    if not output or not (package := owner(case, output)):
        raise StepFailed(f"{wanted.spec} is no path of this repo that git ignores, so it is not a generator's output")
    return wanted, package, output


def _places(case: RecipeContext, spec: str, source: Path | None) -> list[Path]:
    if spec.startswith("/"):
        return list(filter(None, [inside(case, spec)]))
    if source and spec.startswith("."):
        return [Path(os.path.normpath((source if source.is_dir() else source.parent) / spec))]
    if source and spec.startswith(("@/", "~/")) and (package := owner(case, source)):
        return [Path(os.path.normpath(package.folder / base / spec[2:])) for base in ("src", ".", "app")]
    return []


def _schemas(package: Package, *, nearby: bool = False) -> list[Path]:
    case = package.case
    every = [case.root / path for path in sorted(case.tracked) if _SCHEMA.search(path) and case.is_plain_file(path)]
    own = [each for each in every if each.is_relative_to(package.folder)]
    return own if own or nearby else every


def _command(package: Package, *, is_prisma: bool) -> list[str]:
    scripts = package.table("scripts")
    names = [name for name in scripts if _SCRIPT.fullmatch(name)]
    if is_prisma:
        names = [name for name in names if "prisma generate" in scripts[name]] or names
        if (prisma := package.binary("prisma")) and not any(_is_safe_for_prisma(scripts, name) for name in names):
            return [str(prisma), "generate"]
    names = [name for name in names if ":" not in name] or names
    if len(names) != 1:
        raise StepFailed(f"{package} has no one generate script{': there are ' + ', '.join(names) if names else ''}")
    if risky := _RISKY.search(_with_all_it_calls(scripts, names[0])):
        raise StepFailed(f"the script {names[0]} does more than generate code (it mentions `{risky[0]}`)")
    return [package.project.program, "run", names[0]]


def _is_safe_for_prisma(scripts: dict[str, str], name: str) -> bool:
    text = _with_all_it_calls(scripts, name)
    return "prisma generate" in text and not _RISKY.search(text)


def _with_all_it_calls(scripts: dict[str, str], name: str) -> str:
    reached = [name]
    for each in reached:
        words = [f"pre{each}", f"post{each}", *re.findall(r"[\w:.*-]+", scripts[each])]
        patterns = [re.escape(word).replace(r"\*", ".*") for word in words if word.strip("*")]
        reached += [key for key in scripts if key not in reached and any(re.fullmatch(p, key) for p in patterns)]
    return "\n".join(scripts[each] for each in reached)
