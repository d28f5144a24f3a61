"""Generated code that git ignores and nobody has generated yet. No database is ever touched."""

import os
import re
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.node_import import Import, failing_path, file_for, find_dependencies
from resolverd.recipes.shared.node_project import NodePackage, package_of
from resolverd.recipes.shared.node_scripts import expanded_script
from resolverd.util.text import one_line, text_of

_PRISMA = re.compile(r"@prisma/client|\.prisma/client")
GENERATED = re.compile(r"(?:^|[/_.-])(?:generated|gen)(?:[/_.-]|$)")
SCHEMA = re.compile(r"\.(?:prisma|graphqls?|gql|proto)$|(?:schema|openapi|swagger)[^/]*\.(?:json|ya?ml)$")
SCRIPT = re.compile(r"(?:[\w-]+:)?(?:generate|codegen|gen)(?::[\w-]+)?")
_RISKY = re.compile(r"migrat|\b(?:push|pull|reset|seed|deploy|drop|drizzle-kit|nux[ti]|npx|dlx|bunx)\b")
# Until it is generated, Prisma's client is a placeholder that loads well and throws when it is used.
_PRISMA_PROBE = """
import { createRequire } from 'node:module';
const client = createRequire(process.cwd() + '/')('@prisma/client');
if (!client.Prisma?.ModelName) { console.error('it is only the placeholder'); process.exit(1); }
process.exit(0);
"""


def when(ctx: RecipeContext) -> None:
    failed, package, output = _diagnose(ctx)
    schemas = _schemas(package)
    if not schemas:
        raise StepFailed("git tracks no schema to generate a client from")
    if output and file_for(output):
        raise StepFailed(f"{failed.spec} exists already")
    if not output:
        text = "\n".join(text_of(each) for each in schemas if each.suffix == ".prisma")
        if re.search(r"^\s*output\s*=(?!.*node_modules)", text, re.MULTILINE):
            raise StepFailed("the schema sends the client to a custom output, which is what the code should import")
        if failed.member not in ("", "Prisma", "PrismaClient", *re.findall(r"(?:model|enum|type|view)\s+(\w+)", text)):
            raise StepFailed(f"the schema has no {failed.member}, so generating again would not add it")
    package.require_installed()
    _command(failed, package, output)
    package.project.require_tool()


def run(ctx: RecipeContext) -> str:
    failed, package, output = _diagnose(ctx)
    return package.run_with_backup(*_command(failed, package, output))


def verify(ctx: RecipeContext) -> None:
    failed, package, output = _diagnose(ctx)
    if not output:
        if (done := package.run_node(_PRISMA_PROBE)).returncode:
            raise StepFailed(f"@prisma/client is not generated: {one_line(done.stderr, 300)}")
        if failed.member:
            failed.verify(package)
    elif not file_for(output):
        raise StepFailed(f"{failed.spec} is missing")
    elif failed.is_from_tsc or failed.member or re.search("Require stack|imported from", ctx.text):
        # Otherwise a bundler asked, and it finds files and aliases that Node does not.
        failed.verify(package)


def _diagnose(ctx: RecipeContext) -> tuple[Import, NodePackage, Path | None]:
    """The import, the package that generates it, and where it should be: None for Prisma's own place."""
    failed = Import.from_report(ctx)
    if _PRISMA.search(failed.spec) if failed else "@prisma/client did not initialize" in ctx.text:
        found = find_dependencies(ctx, "@prisma/client")
        holders = [each.declarer for each in found if _schemas(each.declarer, only_own=True)] or [found[0].declarer]
        if len(holders) > 1:
            raise StepFailed("several packages have a Prisma schema, and the error points to none of them")
        return failed or Import(ctx, "@prisma/client"), holders[0], None
    if not failed or not GENERATED.search(failed.spec.removeprefix(str(ctx.root))):
        raise OtherFault("the error is not about generated code")
    source = failing_path(ctx, ignoring=failed.spec)
    places = [place for place in _places(ctx, failed.spec, source) if _would_be_ignored(ctx, place)]
    output = next(filter(file_for, places), places[0]) if places else None
    if not output or not (package := package_of(ctx, output)):
        raise OtherFault(f"{failed.spec} is no path of this repo that git ignores, so it is not a generator's output")
    return failed, package, output


def _places(ctx: RecipeContext, spec: str, source: Path | None) -> list[Path]:
    if spec.startswith("/"):
        return list(filter(None, [ctx.checkout_path(spec)]))
    if source and spec.startswith("."):
        return [Path(os.path.normpath((source if source.is_dir() else source.parent) / spec))]
    if source and spec.startswith(("@/", "~/")) and (package := package_of(ctx, source)):
        return [Path(os.path.normpath(package.folder / base / spec[2:])) for base in ("src", ".", "app")]
    return []


def _would_be_ignored(ctx: RecipeContext, path: Path) -> bool:
    return any(ctx.is_ignored(Path(f"{path}{end}")) for end in ("", ".ts", ".js", "/index.js"))


def _schemas(package: NodePackage, *, only_own: bool = False) -> list[Path]:
    ctx = package.ctx
    every = [ctx.root / path for path in sorted(ctx.tracked) if SCHEMA.search(path) and ctx.is_plain_file(path)]
    own = [each for each in every if each.is_relative_to(package.folder)]
    return own if own or only_own else every


def _command(failed: Import, package: NodePackage, output: Path | None) -> list[str]:
    scripts = package.table("scripts")
    names = [name for name in scripts if SCRIPT.fullmatch(name)]
    if not output or "prisma" in failed.spec:
        names = [name for name in names if "prisma generate" in scripts[name]] or names
        if (prisma := package.binary("prisma")) and not any(_is_safe_for_prisma(scripts, name) for name in names):
            return [str(prisma), "generate"]
    names = [name for name in names if ":" not in name] or names
    if len(names) != 1:
        raise StepFailed(f"{package} has no one generate script{': there are ' + ', '.join(names) if names else ''}")
    if risky := _RISKY.search(expanded_script(scripts, names[0])):
        raise StepFailed(f"the script {names[0]} does more than generate code (it mentions `{risky[0]}`)")
    return [package.project.program, "run", names[0]]


def _is_safe_for_prisma(scripts: dict[str, str], name: str) -> bool:
    text = expanded_script(scripts, name)
    return "prisma generate" in text and not _RISKY.search(text)
