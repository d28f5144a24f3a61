"""Says why each file that the error misses is not in the checkout."""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Iterator

from resolverd.checkup import missing
from resolverd.checkup.any_repo.producers import producer_of
from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import MissingFile
from resolverd.recipes.shared.python_env import ENV_NAMES

# Programs write into folders of these names, and some count on their being there.
_OUTPUT_FOLDER = re.compile(
    r"\.?(?:build|dist|out|output|bin|target|tmp|temp|logs?|cache|coverage|reports?|results|uploads|var|run|data|db)"
)


def missing_files(ctx: CheckupContext) -> Iterator[Finding]:
    for file in missing.missing_files(ctx):
        # Environments and .env have examiners of their own.
        if not any({*ENV_NAMES, ".env"} & {*place.split("/")} for place in file.places):
            explainers = (_tracked, _letter_case, _other_folder, _generated, _folder, _in_main_checkout, _ignored)
            found = (each(ctx, file) for each in ((_tracked, _folder) if file.is_written else explainers))
            yield from itertools.islice(filter(None, found), 1)


def _tracked(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    inside = tuple(f"{place}/" for place in file.places)
    path = next((each for each in file.forms if each in ctx.tracked), None)
    if not (path := path or min((each for each in ctx.tracked if each.startswith(inside)), default=None)):
        return None
    if os.path.islink(ctx.root / path):
        message = f"{path} is a link to {os.readlink(ctx.root / path)}, which is not there"
        return Finding(kind="broken-link", message=message, remedy="Provide what it points to", is_cause=True)
    if os.path.exists(ctx.root / path):
        return None
    if ctx.git("ls-files", "-t", "--", f":(literal){path}").stdout.startswith("S"):
        kind, message = "incomplete-clone", f"{path} is tracked, but this sparse checkout leaves it out"
        remedy = f"Run `git sparse-checkout add {ctx.typed(os.path.dirname(path) or path)}`"
    else:
        kind, message = "deleted-file", f"{path} is tracked, but has been deleted from the working tree"
        remedy = f"If that was not meant, run `git restore {ctx.typed(path)}`"
    return Finding(kind=kind, message=message, remedy=remedy, is_cause=True, needs_no_fixer=kind != "deleted-file")


def _letter_case(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    if not (right := next(filter(None, (_by_lower_case(ctx).get(form.lower()) for form in file.forms)), None)):
        return None
    return Finding(
        kind="letter-case",
        message=f"{file.spelt} differs in letter case from {right}, and this disk tells the two apart",
        remedy=f"Spell it as in {right}, or rename that with `git mv`",
        is_cause=True,
    )


@functools.cache
def _by_lower_case(ctx: CheckupContext) -> dict[str, str]:
    return {path.lower(): path for path in ctx.tracked}


def _other_folder(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    """Finds a relative path that the code opens, and that is right from another folder."""
    wanted = file.spelt.removeprefix(f"{ctx.cwd}/").removeprefix("./")
    homes = [path.removesuffix(wanted) for path in ctx.tracked if f"/{path}".endswith(f"/{wanted}")]
    if len(homes) != 1 or not ctx.words or not ctx.says(r"(?i)no such file|\bno \S+ found|file not found"):
        return None
    home = ctx.root / homes[0]
    words = [
        os.path.relpath(ctx.cwd / word, home)
        if "/" in word and word[0] != "/" and os.path.exists(ctx.cwd / word)
        else word
        for word in ctx.words
    ]
    return Finding(
        kind="wrong-folder",
        message=f"{wanted} is looked for in the working folder, and it is in {homes[0] or 'the root of the repo'}",
        remedy=f"Run {ctx.run_in(home, shlex.join(words))}, or have the code find it from its own place",
        is_cause=True,
    )


def _folder(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    """Finds a folder for output that no clone has. Only a retry can show that an empty one is enough."""
    place, parent = file.places[0], os.path.dirname(file.places[0])
    if file.is_written:
        folder = (
            parent if not os.path.lexists(ctx.root / parent) else place if "." not in os.path.basename(place) else ""
        )
    else:
        is_read = ctx.says(
            r"Cannot find module|No module named|resolve|readFile|read_text|couldn't read|no matching files"
        )
        named = [each for each in (place, parent) if _OUTPUT_FOLDER.fullmatch(os.path.basename(each)) and not is_read]
        folder = next((each for each in named if ctx.ignored_among([f"{each}/x"])), "")
    if not folder or os.path.lexists(ctx.root / folder):
        return None

    def make() -> str:
        (ctx.root / folder).mkdir(parents=True)
        return f"Made the folder {folder}."

    return Mendable(
        kind="missing-folder",
        message=f"the folder {folder} is missing: git tracks nothing in it, so no clone has it",
        remedy=f"Run `mkdir -p {ctx.typed(folder)}`",
        is_cause=True,
        fix=Fix(playbook="generated-client", stage=Stage.BUILD, apply=make),
    )


def _generated(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    return next(filter(None, (producer_of(ctx, path) for path in list(_ignored_forms(ctx, file))[:3])), None)


def _in_main_checkout(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    main = ctx.main_checkout
    if not main or not (path := next((form for form in file.forms if (main / form).exists()), None)):
        return None
    if any(path.startswith(f"{each}/") for each in ctx.tracked):  # It is in a submodule.
        return None
    copy = f"Run `cp -R {ctx.typed(main / path)} {ctx.typed(path)}`"
    if ctx.git("-C", str(main), "ls-files", "--", f":(literal){path}").stdout:
        why, remedy = "its branch has that file and this one does not", "Merge or rebase onto that branch"
    elif rule := next(iter(ctx.ignored_among([path, f"{path}/x"]).values()), None):
        why, remedy = f"git ignores it ({rule})", f"{copy}; with it in .worktreeinclude, resolverd would copy it"
    else:
        why, remedy = "it was never committed", f"{copy}, or commit it there and merge"
    message = f"only the main checkout has {path}, not this worktree: {why}"
    return Finding(kind="main-checkout-file", message=message, remedy=remedy, is_cause=True, needs_no_fixer=True)


def _ignored(ctx: CheckupContext, file: MissingFile) -> Finding | None:
    # Most Python repos ignore *.so, which says nothing of a module that was renamed or is not yet written.
    forms = (each for each in _ignored_forms(ctx, file).items() if each[0] in file.places or each[0][-3:] != ".so")
    if not (found := next(forms, None)):
        return None
    path, rule = found
    told = ctx.git("grep", "-nF", "-m1", "-e", os.path.basename(path), "--", "*.md", "*.rst").stdout.split(":")
    docs = f"{told[0]}:{told[1]} says" if told[1:] else "the repo's docs say"
    return Finding(
        kind="ignored-file",
        message=(
            f"{path} is missing, and git ignores it ({rule}), so no clone has it; no script was found that makes it"
        ),
        remedy=f"If it is source, have its author narrow that rule and commit it; otherwise get it as {docs}",
        is_cause=True,
    )


@functools.cache
def _ignored_forms(ctx: CheckupContext, file: MissingFile) -> dict[str, str]:
    """For each place, the first of its forms that git ignores, with the rule."""
    ending = (".py", ".so") if "python" in ctx.languages and "/" not in file.spelt else (".ts", ".js", ".json")
    forms = {
        place: [place, *(place + each for each in ending if "." not in os.path.basename(place))]
        for place in file.places
    }
    for place in file.places:
        forms[place] += [f"{place.removesuffix('.js')}.ts", f"{place}.ts"] if "node" in ctx.languages else []
    rules = ctx.ignored_among(form for place, each in forms.items() for form in (*each, f"{place}/x"))
    first = {
        place: next((form for form in (*each, f"{place}/x") if form in rules), None) for place, each in forms.items()
    }
    return {form.removesuffix("/x"): rules[form] for form in first.values() if form}
