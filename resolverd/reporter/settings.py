"""The reporter's settings, from foundation-config.yaml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from resolverd.reports.locations import DEFAULT_FOLDER, FOUNDATION_FILE

# Only the target repo sets these. For the rest, the reporter's own repo comes first.
_TARGET_ONLY = ("enabled", "output_directory", "severity_threshold")


@dataclass(frozen=True, kw_only=True)
class ReporterSettings:
    enabled: bool = True
    output_directory: str = DEFAULT_FOLDER
    severity_threshold: str = "none"
    max_stack_trace_length: int = 5000
    auto_detect: bool = True
    mcp_server_mapping: Mapping[str, str | None] = field(default_factory=dict)
    wait_by_default: bool = True
    default_timeout: float = 300
    default_poll_interval: float = 5
    max_timeout: float = 3600
    min_poll_interval: float = 1

    def timeout(self, asked: float | None) -> float:
        return min(self.default_timeout if asked is None else asked, self.max_timeout)

    def poll_interval(self, asked: float | None = None) -> float:
        return max(self.default_poll_interval if asked is None else asked, self.min_poll_interval)


def settings_for(source: Path, target: Path) -> ReporterSettings:
    stated = _stated_in(target)
    if source != target:
        stated = stated | {key: value for key, value in _stated_in(source).items() if key not in _TARGET_ONLY}
    return ReporterSettings(**stated)


def _stated_in(repo: Path) -> dict[str, Any]:
    if not os.path.exists(repo / FOUNDATION_FILE):
        return {}
    from resolverd.config.foundation import load_reporting

    return load_reporting(repo)
