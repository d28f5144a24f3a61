"""Reads a change's diff for what refuses it, and for what a person should look at, whatever the checks say."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from resolverd.config.settings import Settings
from resolverd.fixes.change import Change, FileChange, is_test_file
from resolverd.fixes.guard.check_config import CHECK_CONFIG, changes_check_settings
from resolverd.fixes.guard.tests import disabled_tests, weakened_tests
from resolverd.fixes.syntax.inline_tests import has_inline_tests
from resolverd.redact import is_secret_name, redact_tokens
from resolverd.util.text import one_line

MAX_FILES = 1000
_MOST_FILES_UNSEEN = 100
MAX_BYTES = 5 << 20
# In .gitignore's syntax. They steer resolverd or git, or are what an agent's CLI would run, unasked, at its next start.
_PROTECTED = (
    *("/.resolverd/", "/foundation-config.yaml", ".gitattributes", ".gitmodules"),
    *("/.claude/settings*.json", "/.cursor/hooks.json", "/.cursor/mcp.json", "/.mcp.json", "/.codex/", "/.gemini/"),
)
# Their length says nothing of how much a person would have to review.
_LOCKFILE = re.compile(r"(?:\.lock|-lock\.(?:json|yaml)|go\.sum)$")
_LITERAL = re.compile(r"""(?<![\w-])([\w-]{1,60}+)["']?[ \t]{0,9}[:=][ \t]{0,9}["']([\w+/=.!@#$%^&*-]{16,200}+)["']""")
_FILE_WIDE_SUPPRESSION = re.compile(
    r"(?m)^[ \t]*(?://+|/\*+|#)[ \t]*"
    r"(?:@ts-nocheck|eslint-disable(?!-)"
    r"|mypy: *(?:ignore-errors|disable-error-code)|(?:ruff|flake8): *noqa|type: *ignore)"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{1,99}+:(?!password@)[^\s/@${<]{6,99}+@(?!localhost|127\.)[\w-]+\.")


@dataclass(frozen=True, kw_only=True)
class GuardRules:
    settings: Settings
    report_folder: str
    # The files that launch or configure a check.
    launchers: Collection[str]
    # The values of the user's secret variables.
    secrets: Sequence[str]


def violations_in(change: Change, rules: GuardRules) -> list[str]:
    """Returns each reason to refuse the change."""
    # The size comes first, since the other rules read every file.
    return [why] if (why := too_large(change)) else violations_in_files(change.files, rules)


def too_large(change: Change) -> str | None:
    """Returns the limit that the change is over, if any."""
    if len(change.differences) > MAX_FILES:
        return f"it changes {len(change.differences)} files, over the limit of {MAX_FILES}"
    if change.size > MAX_BYTES:
        return f"the files that it changes come to over {MAX_BYTES >> 20} MiB"
    return None


def violations_in_files(files: Sequence[FileChange], rules: GuardRules) -> list[str]:
    return [f"{one_line(file.path)} {why}" for file in files for why in _violations_in_file(file, files, rules)]


def doubts_in(files: Sequence[FileChange], rules: GuardRules) -> list[str]:
    """Returns each reason for a person to look at the change."""
    found = [f"{one_line(file.path)} {why}" for file in files if (why := doubt_in_file(file, rules))]
    lines = sum(len(file.added) + len(file.removed) for file in files if not _LOCKFILE.search(file.path))
    if lines > rules.settings.max_change_lines:
        found.append(f"it changes {lines} lines, over max_change_lines ({rules.settings.max_change_lines})")
    elif len(files) > _MOST_FILES_UNSEEN:
        found.append(f"it changes {len(files)} files")
    return found


def configures_checks(file: FileChange, rules: GuardRules) -> bool:
    if is_unprotected(file.path, rules.settings):
        return False
    # A test that is run directly is its own launcher, and is judged as a test.
    is_launcher = file.path in rules.launchers and not is_test_file(file.path)
    return is_launcher or _matches(CHECK_CONFIG, file.path) or changes_check_settings(file)


def adds_secret(file: FileChange, known: Sequence[str]) -> bool:
    old, added = file.old or "", "\n".join(file.added)
    if any(secret in added and secret not in old for secret in known):
        return True
    # Tests are full of made-up passwords, so there only a vendor's own shape counts.
    is_secret = _has_a_token if is_test_file(file.path) else _is_secret
    return any(is_secret(line) and line.strip() not in old for line in file.added)


def shows_secret(patch: str, known: Sequence[str]) -> bool:
    """Whether a patch too large to read line by line holds a known secret, or a token in a vendor's own shape."""
    return _has_a_token(patch) or any(secret in patch for secret in known)


def is_unprotected(path: str, settings: Settings) -> bool:
    return _matches(settings.unprotected_paths, path)


def _violations_in_file(file: FileChange, files: Sequence[FileChange], rules: GuardRules) -> Iterator[str]:
    if adds_secret(file, rules.secrets):
        yield "would hold a secret"
    target = os.path.join(os.path.dirname(file.path), file.new or "") if file.is_link else ""
    if os.path.normpath(target).startswith(("/", "..")):
        yield "is a link out of the repo"
    if f"{file.path}/".startswith(f"{rules.report_folder}/") or rules.report_folder.startswith(f"{file.path}/"):
        yield "is in the report folder"
    elif is_unprotected(file.path, rules.settings):
        return
    elif _matches((*_PROTECTED, *rules.settings.protected_paths), file.path):
        yield "is protected"
    elif _may_hold_tests(file) and (why := disabled_tests(file, files)):
        yield why


def doubt_in_file(file: FileChange, rules: GuardRules) -> str | None:
    if is_unprotected(file.path, rules.settings):
        return None
    if configures_checks(file, rules):
        return "launches or configures a check"
    if len(_FILE_WIDE_SUPPRESSION.findall(file.new or "")) > len(_FILE_WIDE_SUPPRESSION.findall(file.old or "")):
        return "would turn a checker off for the whole file"
    return weakened_tests(file)


def _may_hold_tests(file: FileChange) -> bool:
    return is_test_file(file.path) or has_inline_tests(file.path, file.old or "")


def _matches(patterns: Sequence[str], path: str) -> bool:
    # macOS opens Conftest.py for conftest.py.
    spec = GitIgnoreSpec.from_lines([pattern.removeprefix("./").lower() for pattern in patterns])
    return spec.match_file(path.lower())


def _has_a_token(text: str) -> bool:
    return redact_tokens(text) != text


def _is_secret(line: str) -> bool:
    # Matches less than is scrubbed from logs, since `password = request.form["password"]` is ordinary code.
    if _has_a_token(line) or _URL_PASSWORD.search(line):
        return True
    return any(
        is_secret_name(name)
        and not re.search("(?i)cache|storage|page|sort|lock|idempotency", name)
        and len(set(value)) > 10
        and re.search(r"\d", value)
        and not re.search("test|fake|dummy", value)
        for name, value in _LITERAL.findall(line)
    )
