"""`checkup`: how a checkout differs from what it declares."""

import contextlib
import io
from pathlib import Path
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup
from resolverd.errors import UsageError

if TYPE_CHECKING:
    from resolverd.checkup.finding import Examination


@click.command()
@click.argument("repo", default=".", metavar="[REPO]")
@click.option("--fix", is_flag=True, help="Apply the safe remedies, and check again.")
@json_option
@config_option
def checkup(repo: str, fix: bool, as_json: bool) -> int:
    """Examine a checkout against what it declares. Exits 1 if anything is wrong."""
    from resolverd.operations import checkup as operation
    from resolverd.operations.repo_names import paths_for
    from resolverd.redact import redact_fields
    from resolverd.reporter.siblings import repo_around

    folder = Path(paths_for(load_setup(), [repo])[0])
    if not folder.is_dir() or (root := repo_around(folder)) is None:
        raise UsageError(f"{folder.absolute()}: not in a git repo; run this inside one, or name one")
    setup = load_setup([str(root)])
    # The remedies print their tools' output, which is for an attempt's log.
    with contextlib.redirect_stdout(io.StringIO()):
        found = operation.checkup(setup.repo(setup.listings()[root]), fix=fix, on_start=output.say_on_stderr)
    if as_json:
        keys = ("kind", "message", "remedy", "fixable")
        findings = [{"repo": str(root)} | {key: getattr(each, key) for key in keys} for each in found.findings]
        data = {"findings": findings, "fixed": found.done, "problems": [*found.failures, *found.gaps]}
        output.say_json(redact_fields(data, ()))
    else:
        _say(found, root)
    return int(bool(found.findings or found.failures or found.gaps))


def _say(found: "Examination", root: Path) -> None:
    from resolverd.redact import redact
    from resolverd.util.text import plural

    for done in found.done:
        output.say(redact(f"Fixed: {done}"))
    for problem in (*found.failures, *(f"not all could be examined: {why}" for why in found.gaps)):
        output.warn(redact(problem))
    for each in found.findings:
        output.say(redact(f"{each.kind}: {each.message}.\n  {each.remedy}"))
    if found.findings:
        fixable = sum(each.fixable for each in found.findings) if found.can_mend else 0
        offer = f"; `resolverd checkup --fix` mends {fixable}" if fixable else ""
        output.say(f"{plural(len(found.findings), 'finding')} in {output.short_path(root)}{offer}.")
    elif not found.gaps:
        output.say(f"Nothing was found wrong in {output.short_path(root)}.")
