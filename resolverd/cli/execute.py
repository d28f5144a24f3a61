"""`exec`: run a command, and report and resolve its failure."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, load_setup, timeout_option
from resolverd.errors import ResolverdError
from resolverd.util.spelling import real_path

_NOT_FOUND = 127


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--no-retry", is_flag=True, help="For a command that must not run twice: mend, but do not run it again.")
@timeout_option
@config_option
def execute(argv: tuple[str, ...], no_retry: bool, timeout: float | None) -> int:
    """Run a command; if it fails, report that, and run it again after each fix.

    With no daemon, the report is resolved here and now. Exits with the command's last code.
    """
    import tempfile

    from resolverd.util.process.relay import relay

    if hint := _needs_a_shell(argv):
        output.warn(hint)
        return _NOT_FOUND
    with tempfile.TemporaryFile() as printed:
        ran = relay(argv, printed)
        if ran.was_stopped:
            return ran.code
        if not ran.code:
            _close_earlier_reports(argv)
            return 0
        from resolverd.cli.failed_command import FailedCommand

        return FailedCommand(argv, ran.code, may_retry=not no_retry).resolve(printed, timeout)


def _needs_a_shell(argv: Sequence[str]) -> str:
    """Returns a hint if the first word is a line for a shell, and no program's name."""
    if shutil.which(argv[0]) or os.path.exists(argv[0]):
        return ""
    if re.search(r"[\s|&;<>]", argv[0]) and (len(argv) == 1 or "=" not in argv[0]):
        right = shlex.join(["sh", "-c", " ".join([argv[0], *map(shlex.quote, argv[1:])])])
        return f"exec runs one program, with no shell; for a line of shell, run: resolverd exec -- {right}"
    if re.match(r"[A-Za-z_]\w*=", argv[0]):
        count = next((place for place, word in enumerate(argv) if not re.match(r"[A-Za-z_]\w*=", word)), len(argv))
        pairs = (word.partition("=") for word in argv[:count])
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, _, value in pairs)
        return (
            f"exec runs no shell, so variables go before it: {variables} resolverd exec -- {shlex.join(argv[count:])}"
        )
    return ""


def _close_earlier_reports(argv: Sequence[str]) -> None:
    from resolverd.reporter.earlier_failures import open_reports_of
    from resolverd.reporter.siblings import repo_around

    # Inside a playbook the pass may be in a workspace, or be part of a fix that is not yet proven.
    if "RESOLVERD_RUN" in os.environ:
        return
    # The command has passed, and nothing on our side may spoil that.
    with contextlib.suppress(ResolverdError, OSError):
        cwd = real_path(Path.cwd())
        repo = repo_around(cwd)
        if repo and (reports := open_reports_of(argv, cwd, repo)):
            from resolverd.operations.retries import close_reports

            if closed := close_reports(load_setup([str(repo)], salvage=True), reports):
                output.say_on_stderr(f"it passes now, which resolves {', '.join(closed)}")
