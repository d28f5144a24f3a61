"""Reads a repo's foundation-config.yaml. The file is another tool's, so unknown keys are ignored."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo

from resolverd.config.validation import Days, Flag, Model, Text, as_list, as_word
from resolverd.config.yamlfile import load_yaml
from resolverd.reports.locations import DEFAULT_FOLDER, FOUNDATION_FILE

_Span = Annotated[float, Field(ge=0)]
_Threshold = Annotated[Literal["critical", "high", "medium", "low", "none"], BeforeValidator(as_word)]


def _inside_the_repo(folder: str, info: ValidationInfo) -> str:
    repo = info.context or "/"
    folder = os.path.relpath(os.path.join(repo, folder.strip().replace("\\", "/")), repo)
    if folder == "." or folder.startswith("~") or folder.split("/")[0] in ("..", ".git"):
        raise ValueError(f"must be a folder inside the repo; use one such as {DEFAULT_FOLDER}")
    return folder


class _Section(Model):
    model_config = ConfigDict(extra="ignore")


class ErrorReporting(_Section):
    output_directory: Annotated[Text, AfterValidator(_inside_the_repo)] = DEFAULT_FOLDER
    retention_days: Days | None = None
    severity_threshold: _Threshold = "none"
    auto_classify_bugs: Flag = True


class ErrorDebugging(_Section):
    enabled: Flag = True


def _commands(given: Any) -> Any:
    """Reads one command, a list of them, or a mapping from their names."""
    return as_list(list(given.values()) if isinstance(given, dict) else given) if given else []


def _classes(given: Any) -> Any:
    """Reads the classes of error from a switch, a list, or a mapping that has `enabled` and perhaps `classes`."""
    switch = given.get("enabled", "true") if isinstance(given, dict) else given
    if isinstance(switch, str) and as_word(switch) in ("false", "no", "off", "0"):
        return []
    named = given.get("classes") if isinstance(given, dict) else given if isinstance(given, list) else None
    names = [str(each.get("name", each) if isinstance(each, dict) else each) for each in named or ()]
    return names if isinstance(named, list | dict) and names else ["code", "spec", "architecture"]


class BugFix(_Section):
    test_commands: Annotated[tuple[Text, ...], BeforeValidator(_commands)] = ()
    require_regression_test: Flag = False
    error_classification: Annotated[tuple[str, ...], BeforeValidator(_classes)] = ()


class Foundation(_Section):
    bug_fix: BugFix = Field(default_factory=BugFix.defaults)
    error_reporting: ErrorReporting = Field(default_factory=ErrorReporting.defaults)
    error_debugging: ErrorDebugging = Field(default_factory=ErrorDebugging.defaults)


class _File(_Section):
    development: Foundation = Field(default_factory=Foundation.defaults)


def load_foundation(repo: Path) -> Foundation | None:
    file = repo / FOUNDATION_FILE
    return parse_foundation(load_yaml(file, strict=False), repo) if os.path.exists(file) else None


def parse_foundation(given: dict[str, Any], repo: Path) -> Foundation:
    return _File.parse(given, repo / FOUNDATION_FILE).development


# A reporter reads its own keys apart from the daemon's, so that a fault in one set does not stop the other side.
class _WaitMode(_Section):
    default_timeout: _Span | None = None
    default_poll_interval: _Span | None = None
    max_timeout: _Span | None = None
    min_poll_interval: _Span | None = None


class _Filing(ErrorReporting):
    enabled: Flag | None = None
    max_stack_trace_length: int | None = Field(default=None, ge=0)
    auto_detect: Flag | None = None
    mcp_server_mapping: dict[str, Text | None] | None = None
    wait_by_default: Flag | None = None
    wait_mode: _WaitMode = Field(default_factory=_WaitMode)


class _FilingSection(_Section):
    error_reporting: _Filing = Field(default_factory=_Filing)


class _FilingFile(_Section):
    development: _FilingSection = Field(default_factory=_FilingSection)


def load_reporting(repo: Path) -> dict[str, Any]:
    """Returns the reporter's keys that the file sets, with those under `wait_mode` moved to the top level."""
    file = repo / FOUNDATION_FILE
    filing = _FilingFile.parse(load_yaml(file, strict=False), file).development.error_reporting
    others = ("wait_mode", "retention_days", "auto_classify_bugs")
    return {key: value for key, value in filing.given().items() if key not in others} | filing.wait_mode.given()
