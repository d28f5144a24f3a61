"""A repo's foundation-config.yaml. The file is another tool's, so keys that we do not use are ignored."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo

from resolverd.model import Days, Flag, Model, Text
from resolverd.yamlfile import load_yaml

FILE_NAME = "foundation-config.yaml"
DEFAULT_FOLDER = ".cursor/error_reports"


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


class ErrorDebugging(_Section):
    enabled: Flag = True


class Foundation(_Section):
    error_reporting: ErrorReporting = Field(default_factory=ErrorReporting)
    error_debugging: ErrorDebugging = Field(default_factory=ErrorDebugging)


class _File(_Section):
    development: Foundation = Field(default_factory=Foundation)


def load_foundation(repo: Path) -> Foundation | None:
    file = repo / FILE_NAME
    return _File.parse(load_yaml(file, ours=False), file).development if os.path.exists(file) else None
