"""File error reports from Python, and wait for their answers. This is resolverd's only public module.

Nothing here raises into your program; the `resolverd` logger says at DEBUG level why a report was not filed.
`RESOLVERD_REPORTING=off` or `DO_NOT_TRACK=1` turns it all off.
"""

import dataclasses as _dataclasses
import os as _os
import sys as _sys
import threading as _threading
import typing as _typing
from collections.abc import Callable as _Callable
from collections.abc import Sequence as _Sequence

from resolverd.reporter import background as _background
from resolverd.reporter.models import Draft as _Draft
from resolverd.reporter.models import Receipt

__all__ = ["Receipt", "configure", "install_excepthook", "redact", "report", "wait", "watch_httpx", "wrap_tool"]

_Tool = _typing.TypeVar("_Tool", bound=_Callable[..., object])
_Client = _typing.TypeVar("_Client")
_Folder = str | _os.PathLike[str]


def configure(
    *,
    enabled: bool | None = None,
    target: str | None = None,
    cwd: _Folder | None = None,
    timeout: float | None = None,
    server_mode: bool | None = None,
    max_reports: int | None = None,
    dedupe_seconds: float | None = None,
    dedupe_entries: int | None = None,
    endpoint: str | None = None,
    token: str | None = None,
) -> None:
    """Set options for this process. Those not given stay as they are."""
    given = {name: value for name, value in locals().items() if value is not None}
    _background.options = _dataclasses.replace(_background.options, **given)


def report(
    message: str | BaseException,
    *,
    target: str | None = None,
    stack_trace: str | None = None,
    category: str | None = None,
    severity: str | None = None,
    command: str | None = None,
    modules: _Sequence[str] = (),
    task: str | None = None,
    cwd: _Folder | None = None,
    timeout: float | None = None,
    endpoint: str | None = None,
) -> Receipt | None:
    """File a report, without waiting for its answer. None if it was not filed within `timeout` seconds."""
    with _background.never_raising():
        base = _background.draft_of(message) if isinstance(message, BaseException) else _Draft(message=message)
        draft = _dataclasses.replace(
            base,
            # It may be the list of lines that the traceback module gives.
            trace="".join(stack_trace or base.trace),
            target=target,
            endpoint=endpoint,
            category=category,
            severity=severity,
            command=command,
            modules=[modules] if isinstance(modules, str) else list(modules or ()),
            task=task,
        )
        return _background.send(draft, cwd, timeout)
    return None


def wait(filed: Receipt | str | None, *, timeout: float | None = None) -> Receipt | None:
    """Wait for a receipt or an error id to be resolved or failed, or for the time to run out. None: not found."""
    with _background.never_raising():
        if filed is not None and _background.is_on():
            from resolverd.reporter.lookup import wait_for_receipt

            options = _background.options
            return wait_for_receipt(filed, options.cwd or ".", timeout, _background.endpoint_url(), options.token)
    return None


def redact(text: str) -> tuple[str, bool]:
    """The text without secrets, e-mail addresses and home folders, and whether there were any."""
    with _background.never_raising():
        from resolverd.redact import scrub
        from resolverd.util.text import without_escapes

        clean = scrub(text)
        return clean, clean != without_escapes(text)
    return "", False


def install_excepthook() -> None:
    """Report uncaught exceptions, in any thread. The hooks that were there before still run, and first."""
    if getattr(_sys.excepthook, "__module__", None) == __name__:
        return
    in_main, in_threads = _sys.excepthook, _threading.excepthook

    def main_hook(*raised: _typing.Any) -> None:
        in_main(*raised)
        _report_uncaught(raised[1])

    def thread_hook(raised: _threading.ExceptHookArgs) -> None:
        in_threads(raised)
        _report_uncaught(raised.exc_value)

    _sys.excepthook, _threading.excepthook = main_hook, thread_hook


def wrap_tool(tool: _Tool) -> _Tool:
    """Decorate an MCP tool, plain or async: a failure is reported, and gains the known answer if there is one."""
    with _background.never_raising():
        from resolverd.reporter.tool_wrapper import with_reporting

        return _typing.cast("_Tool", with_reporting(tool))
    return tool


def watch_httpx(client: _Client, *, client_errors: bool = False, body_bytes: int = 4000) -> _Client:
    """Report an httpx client's 5xx responses and network errors, and with `client_errors` its 4xx. Returns it."""
    with _background.never_raising():
        from resolverd.reporter.httpx_hook import watch

        watch(client, 400 if client_errors else 500, body_bytes)
    return client


def _report_uncaught(error: BaseException | None) -> None:
    # Not Ctrl-C, an exit, or a slip at the interactive prompt.
    if isinstance(error, Exception) and not hasattr(_sys, "ps1"):
        with _background.never_raising():
            _background.send(_dataclasses.replace(_background.draft_of(error), is_automatic=True))
