"""Finds a `retention_days` in a foundation config that would be ignored, as the file's unknown keys are."""

import difflib
import re
from collections.abc import Sequence

from resolverd.config.yamlfile import KeyPath
from resolverd.util.text import one_line

KEY = ("development", "error_reporting", "retention_days")
_SYNONYMS = r"reten|retain|(keep|prune|purge|expir|cleanup|age).*day|day.*keep"


def ignored_retention(values: Sequence[tuple[KeyPath, str]], *, is_read: bool) -> str | None:
    """Returns what is wrong with the first key that was meant to set retention and does not.

    `is_read` says whether a retention was read from the file. Other sections may have a retention of their own.
    """
    given = {value for path, value in values if path == KEY and value not in ("", "~", "null")}
    if len(given) > 1:
        return "retention_days is set twice"
    if given and not is_read:
        return "a repeated section hides retention_days"
    for path, _ in values:
        if (
            path != KEY
            and "<<" not in path
            and _names_retention(path)
            and (path[:2] == KEY[:2] or (not is_read and _is_near_ours(path)))
        ):
            return f"{one_line('.'.join(path), 100)} is not {'.'.join(KEY)}"
    return None


def _names_retention(path: KeyPath) -> bool:
    return any(re.search(_SYNONYMS, key.lower()) or _resembles(key, KEY[-1]) for key in path)


def _is_near_ours(path: KeyPath) -> bool:
    sections = path[:-1]
    is_about_errors = any(key.lower().startswith("error") or _resembles(key, KEY[1]) for key in path)
    return is_about_errors or all(_resembles(key, KEY[0]) for key in sections)


def _resembles(key: str, wanted: str) -> bool:
    return bool(difflib.get_close_matches(key.lower(), [wanted], cutoff=0.7))
