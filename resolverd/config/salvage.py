"""Reads what a broken config still says, for the commands that only look at things or stop them."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resolverd.config.file import Config, config_from
from resolverd.config.validation import as_list
from resolverd.config.yamlfile import load_yaml, parse_yaml, read_yaml_bytes
from resolverd.errors import UsageError
from resolverd.util.text import decode


def salvage_config(file: Path, outline: Mapping[str, Any]) -> Config:
    """Keeps each key that is valid by itself. `outline` is that of the last good config, if one is known, and wins."""
    given = _readable_keys(file)
    entries = (_valid_entry(entry, file) for entry in as_list(given.pop("repos", None) or []))
    given |= {"repos": list(filter(None, entries)), **outline}
    return config_from({key: value for key, value in given.items() if _is_valid({key: value}, file)}, file)


def outline_of(config: Config) -> dict[str, Any]:
    """Returns where the config keeps and serves things, and which repos it names and trusts. That holds no secret."""
    repos = [
        {"path": str(entry.path)} | ({} if entry.trust is None else {"trust": str(entry.trust).lower()})
        for entry in config.repos
    ]
    http = {"http": {"listen": config.http.listen, "token_file": str(config.token_path)}} if config.http.listen else {}
    return {"state_dir": str(config.state_dir), "env_file": str(config.env_path), "repos": repos, **http}


def _readable_keys(file: Path) -> dict[str, Any]:
    with contextlib.suppress(UsageError):
        return load_yaml(file, strict=False)
    found: dict[str, Any] = {}
    with contextlib.suppress(UsageError, OSError):
        # It is not YAML as a whole, but each top-level key starts a part that may be.
        for part in re.split(r"(?m)^(?=\w)", decode(read_yaml_bytes(file))):
            with contextlib.suppress(UsageError):
                found |= parse_yaml(part.encode(), file, strict=False)
    return found


def _valid_entry(entry: object, file: Path) -> object:
    forms = [entry]
    if isinstance(entry, dict):
        forms += [{key: entry[key] for key in ("path", "trust") if key in entry}]
        forms += [{"path": entry.get("path"), "trust": "false"}]
    return next((each for each in forms if _is_valid({"repos": [each]}, file)), None)


def _is_valid(given: dict[str, Any], file: Path) -> bool:
    try:
        config_from(given, file)
    except UsageError:
        return False
    return True
