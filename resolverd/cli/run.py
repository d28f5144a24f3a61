"""`run`, `once`, `demo` and `mcp`: the ways to start resolverd."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, named_config, repos_argument
from resolverd.cli.ui import serve_web
from resolverd.daemon.signals import Signals
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.reports.report import short_key
from resolverd.util.text import one_line, plural

if TYPE_CHECKING:
    from resolverd.config.reloading import LiveSetup
    from resolverd.config.repos import Setup
    from resolverd.daemon.idle_record import IdleRecord
    from resolverd.daemon.once import Summary


def _set_quiet(_context: click.Context, _option: click.Parameter, quiet: bool) -> None:
    if quiet:
        from resolverd import log

        log.keep_off_stderr()


quiet_option = click.option(
    "--quiet",
    "-q",
    is_flag=True,
    expose_value=False,
    callback=_set_quiet,
    help="Keep events for `resolverd logs` only.",
)


@click.command()
@repos_argument
@quiet_option
@config_option
def run(repos: tuple[str, ...]) -> None:
    """Watch repos and resolve reports as they arrive.

    Watches the repos named, else the configured ones, else the current one. It follows edits to the config, the
    env_file and the playbooks. SIGTERM returns unfinished reports to pending and exits.
    """
    signals = Signals(reload_on_hangup=True)
    from resolverd.config.reloading import LiveSetup
    from resolverd.daemon.serve import serve

    live = LiveSetup(lambda: load_setup(repos, for_resolving=True), lambda before: _load_again(before, bool(repos)))
    with contextlib.closing(_Server(live)) as server:
        server.start(live.current.config.http.listen)
        serve(live, signals, server.follow)


def _load_again(before: "Setup", were_named: bool) -> "Setup":
    """Unlike a start, it accepts a config with no repos, and never falls back on the current one."""
    from resolverd.config.file import load_config
    from resolverd.config.repos import Setup
    from resolverd.operations.variables import use_variables

    config = load_config(named_config())
    setup = Setup(config, before.arguments if were_named or not config.repos else ())
    setup.playbook_loader.require_valid()
    use_variables(setup)
    return setup


class _Server:
    """The daemon's web server, at whatever address the config gives."""

    def __init__(self, live: "LiveSetup") -> None:
        self._live, self._running = live, contextlib.ExitStack()
        self._listen: str | None = None

    def start(self, listen: str | None) -> None:
        if listen:
            self._running.enter_context(serve_web(lambda: self._live.current, listen, is_daemon=True))
        self._listen = listen

    def follow(self, setup: "Setup") -> None:
        before, listen = self._listen, setup.config.http.listen
        if listen == before:
            return
        # The new address may overlap the old, so that one is given up first.
        self.close()
        try:
            self.start(listen)
        except (ResolverdError, OSError) as error:
            setup.problems.append(explain(error, "http.listen"))
            with contextlib.suppress(ResolverdError, OSError):
                self.start(before)

    def close(self) -> None:
        self._running.close()
        self._listen = None


@click.command()
@repos_argument
@click.option("--dry-run", is_flag=True, help="Say which playbook would take each report, and write nothing.")
@quiet_option
@json_option
@config_option
@click.pass_obj
def once(idle_record: "IdleRecord | None", repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Resolve what is waiting, prune, and exit.

    Made for cron: silent when there is nothing to do, and safe beside a daemon or another `once`.
    """
    if dry_run:
        return _preview(load_setup(repos, for_resolving=True), as_json)
    signals = Signals(reload_on_hangup=False)
    # resolverd uses no pydantic plugin, and looking for them reads every installed package's entry points.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from resolverd.daemon.once import drain
    from resolverd.reports.report import Status

    setup = load_setup(repos, for_resolving=True)
    with _progress_bar() as show:
        summary = drain(setup, signals, show)
    counts = {
        "resolved": summary.ended[Status.RESOLVED],
        "failed": summary.ended[Status.FAILED],
        "pruned": summary.pruned,
    }
    if as_json:
        output.say_json(
            {**counts, "skipped": sorted(summary.skipped), "held": summary.held, "problems": summary.problems}
        )
    elif sys.stdout.isatty():
        parts = [f"{count} {what}" for what, count in counts.items() if count]
        parts += [f"{repo.name} left to the resolverd that is busy there" for repo in sorted(summary.skipped)]
        parts += ["paused until `resolverd resume`"] if setup.paused.repos else []
        parts += ["old reports kept (`resolverd prune` says why)"] if summary.held else []
        parts += [plural(len(summary.problems), "problem")] if summary.problems else []
        output.say(f"{', '.join(parts) or 'Nothing to do now'}.")
    elif idle_record and summary.idle_while:
        idle_record.renew(summary.idle_while)
    return 128 + signals.stopped_by if signals.stopped_by else int(bool(summary.problems))


@click.command()
def demo() -> None:
    """Watch the daemon mend some broken repos.

    Works in a temporary folder, offline, with no key, and ignores your config.
    """
    from resolverd.cli.demo.play import play_demo

    play_demo(output.say)


@click.command()
@config_option
def mcp() -> None:
    """Serve report, wait, answers and triage to an agent, over stdio."""
    if importlib.util.find_spec("mcp") is None:
        raise UsageError(
            "the MCP SDK is not installed; install resolverd with its extra: "
            "pipx install --force '.[mcp]', or pip install '.[mcp]'"
        )
    from resolverd.cli.mcp import make_server

    make_server(named_config()).run()


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[["Summary"], None]]:
    if not sys.stderr.isatty():
        yield lambda summary: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn

    columns = (SpinnerColumn(), "Resolving", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda summary: progress.update(
            task, completed=summary.ended.total(), total=summary.ended.total() + summary.waiting
        )


def _preview(setup: "Setup", as_json: bool) -> int:
    from resolverd.operations.details import summary_of
    from resolverd.operations.find import distinct_names, open_ledger
    from resolverd.operations.preview import preview

    with open_ledger(setup) as ledger:
        steps, problems = preview(setup, ledger)
    words = {
        "archive": "archive it: finished already",
        "wait": "wait: claimed or postponed",
        "no-playbook": "fail it: no playbook matches",
        "untrusted": "fail it: the repo is untrusted",
    }
    if as_json:
        reports = [summary_of(step.found) | {"action": step.action, "playbooks": step.playbooks} for step in steps]
        output.say_json({"reports": reports, "problems": problems})
    elif steps:
        names = distinct_names({str(step.found.repo.path) for step in steps})
        rows = [
            (
                names[str(step.found.repo.path)],
                short_key(step.found.key),
                one_line(step.found.filed.report.error_id, 36),
                step.found.filed.report.severity,
                words.get(step.action) or f"try {', then '.join(step.playbooks)}",
            )
            for step in steps
        ]
        output.say_table(("REPO", "KEY", "ID", "SEVERITY", "WOULD"), rows)
    elif sys.stdout.isatty():
        output.say("Nothing to do now.")
    return output.say_problems(problems)


COMMANDS = (run, once, demo, mcp)
