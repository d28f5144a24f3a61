"""Records how each test ends, and leaves out the tests that are not wanted. It is written for Python 3.7 and later."""

from __future__ import annotations

import json
import os
import time
import traceback
from typing import Any

import pytest

_HERE = os.path.dirname(__file__)
_MAX_TEXT = 16_000
_MAX_FRAMES = 30
_NO_TESTS = 5


def pytest_configure(config: Any) -> None:
    # The variable is gone in a session that a test starts.
    if __name__ in os.environ.get("PYTEST_PLUGINS", ""):
        config.pluginmanager.register(_Recorder(config))


def _load(name: str) -> Any:
    with open(os.path.join(_HERE, name), encoding="utf-8") as file:
        return json.load(file)


def _describe(error: BaseException | None) -> tuple[str, str]:
    messages, frames, seen = [], [], set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        # pytest's wrapper for a module that does not load quotes source.
        if type(error).__name__ != "CollectError" or not (error.__cause__ or error.__context__):
            try:
                messages.append(f"{type(error).__name__}: {error}")
            except Exception:
                messages.append(type(error).__name__)
        own = [
            f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith(("_pytest", "pluggy", "importlib", "_frozen"))
            and "__unittest" not in frame.f_globals
        ]
        frames += own[-_MAX_FRAMES:]
        messages += [f"{type(each).__name__}: {each}" for each in _members(error)]
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n".join(messages)[:_MAX_TEXT], "\n".join(frames)[:_MAX_TEXT]


def _members(error: BaseException) -> list[BaseException]:
    if not type(error).__name__.endswith("ExceptionGroup"):
        return []
    return [each for member in getattr(error, "exceptions", ()) for each in (member, *_members(member))]


class _Recorder:
    def __init__(self, config: Any) -> None:
        request = _load("request.json")
        self.config, self.root, self.only = config, request["root"], request["only"]
        self.tests: dict[str, dict[str, Any]] = {}
        self.files: dict[str, str] = {}
        # A worker of xdist sends its reports to the main process.
        self.report = "" if hasattr(config, "workerinput") else f"{time.time_ns():020}-{os.getpid()}.pytest.report"
        self._write(None)
        # One failure must not keep the other tests from running. The exit code is a failure either way.
        config.option.continue_on_collection_errors, config.option.maxfail = True, 0

    def _write(self, tests: object) -> None:
        if self.report:
            with open(os.path.join(_HERE, self.report), "w", encoding="utf-8") as file:
                json.dump(tests, file)

    def _relative(self, path: object) -> str:
        if str(path) not in self.files:
            self.files[str(path)] = os.path.relpath(os.path.realpath(str(path)), self.root)
        return self.files[str(path)]

    def _id_of(self, node: Any) -> str:
        # A node's own id is relative to pytest's rootdir, which need not be the repo's root.
        return self._relative(getattr(node, "path", None) or node.fspath) + "".join(node.nodeid.partition("::")[1:])

    def pytest_sessionstart(self) -> None:
        coverage = self.config.pluginmanager.getplugin("_cov")
        if coverage and self.only is not None:
            coverage.options.cov_fail_under = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        # Tests see the variables as the user had them. The main process of xdist needs ours to start workers.
        if not self.config.pluginmanager.hasplugin("dsession"):
            for name, ending in _load("../endings.json").items():
                value = os.environ.pop(name, "")
                value = "" if value == ending[1:] else value.replace(ending, "").replace(ending[1:] + ending[0], "")
                if value:
                    os.environ[name] = value

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if self.only is not None and isinstance(collector, pytest.Module) and not self._is_concerned(collector):
            collector.collect = list  # type: ignore[method-assign]
        report = (yield).get_result()
        report.resolverd_id = self._id_of(collector)
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        if report.failed and raised:
            report.resolverd_failure = _describe(raised.value)

    def _is_concerned(self, module: Any) -> bool:
        file = self._id_of(module)
        # Before pytest 8 a package is a module too.
        return file in self.only["files"] or file.endswith("__init__.py") or file.startswith(tuple(self.only["starts"]))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.only is not None:
            names, starts = set(self.only["names"]), tuple(self.only["starts"])
            ids = [self._id_of(item) for item in items]
            items[:] = [
                items[place] for place, each in enumerate(ids) if _function(each) in names or each.startswith(starts)
            ]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = (yield).get_result()
        report.resolverd_id = self._id_of(item)
        if report.failed and call.excinfo:
            report.resolverd_failure = _describe(call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._record(report, report.outcome)["is_load_error"] = report.failed

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed:
            test = self._record(report, "failed")
            if is_subtest:
                test.setdefault("failed_cases", []).append(f"{report.context.msg or ''} {dict(report.context.kwargs)}")
        elif not is_subtest and (report.skipped or (report.passed and report.when == "call")):
            self._record(report, "skipped" if hasattr(report, "wasxfail") else report.outcome)

    def _record(self, report: Any, status: str) -> dict[str, Any]:
        name = getattr(report, "resolverd_id", report.nodeid)
        test = self.tests.setdefault(name, {"id": name, "selector": _function(name), "error": "", "trace": ""})
        if test.get("status") != "failed":
            test["status"] = status
        if status == "failed" and len(test["error"]) < _MAX_TEXT:
            error, trace = getattr(report, "resolverd_failure", None) or (str(report.longrepr)[:_MAX_TEXT], "")
            test["error"] += f"{error}\n"
            test["trace"] += f"{trace}\n"
        return test

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        # Any other code means that it was interrupted.
        if exitstatus in (0, 1, _NO_TESTS):
            self._write(list(self.tests.values()))
        # The wanted tests may belong to a later run in the same command.
        if exitstatus == _NO_TESTS and self.only is not None:
            session.exitstatus = 0


def _function(test_id: str) -> str:
    file, mark, rest = test_id.partition("::")
    return file + mark + rest.partition("[")[0]
