"""Finds the files that launch or configure a check. Changing one could make the check pass by asking for less."""

import configparser
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from resolverd.fixes.change import FileChange
from resolverd.fixes.checks.discover import package_json, scripts_in
from resolverd.fixes.checks.kinds import Check
from resolverd.util.text import text_of

# In .gitignore's syntax.
CHECK_CONFIG = (
    *("/.github/workflows/", "/.github/actions/", "/.ci/", "/.circleci/", "/.buildkite/", "/.husky/", "/.githooks/"),
    *(".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "Jenkinsfile"),
    *(".pre-commit-config.yaml"),
    *("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "turbo.json", ".npmrc", ".yarnrc*"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "sitecustomize.py", "*.pth"),
    *("mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", ".coveragerc", "pyrightconfig.json"),
    *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*", ".mocharc*"),
    *("/.cargo/config*", "/.mvn/", "mvnw", "gradlew", ".c8rc*", ".nycrc*", "biome.json*", ".prettierignore"),
    *("playwright.config.*", "karma.conf.*", "tsconfig*.json", "eslint.config.*", ".eslintrc*", ".eslintignore"),
)
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava", "vitest", "nyc", "c8", "eslintConfig")
_TOOLS = ("pytest", "mypy", "ruff", "tox", "coverage", "flake8", "pyright", "poe", "pdm", "hatch", "taskipy")
_INTERPRETER = re.compile(r"(?:.*/)?(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|ruby|perl|deno|bun|source|\.)")
# `python app.py` runs the very code that is to be fixed. A launcher is known by its name or its place.
_LAUNCHER_NAME = re.compile(
    r"\.(?:ba)?sh$|(?:^|[/_.-])(?:tests?|checks?|build|lint|verify|ci|run\w*|scripts|tools)(?:[/_.-]|$)"
)
# A report's own command often runs the very script that is at fault, so only one that is named like a test counts.
_TEST_LIKE_NAME = re.compile(r"(?:^|[/_.-])(?:tests?|checks?|lint|verify|ci|repro\w*)(?:[/_.-]|$)")
_TOOL = re.compile(r"npx|node|jest|vitest|mocha|pytest|tsc|eslint|ruff|mypy|playwright")
_GIVEN_CONFIG = re.compile(r" (?:-c|-p|-r|--config|--config-file|--project|--import|--require)[ =](\S+\.\w+)")


def launchers_of(checks: Sequence[Check], root: Path) -> set[str]:
    """Returns the repo's files that launch or configure those checks. An edit to one is a doubt."""
    every = [str(check.command) for check in checks]
    strict = [str(check.command) for check in checks if not check.kind.may_start_faulty_script]
    return _launchers(strict, root, _LAUNCHER_NAME) | _launchers(every, root, _TEST_LIKE_NAME)


def _launchers(commands: Iterable[str], root: Path, names: re.Pattern[str]) -> set[str]:
    """Returns the scripts that those commands start, directly or through package scripts, make and other scripts."""
    found: set[str] = set()
    pending, seen = [(command, root) for command in commands], set()
    while pending:
        if (job := pending.pop()) in seen:
            continue
        seen.add(job)
        command, folder = job
        for words in (re.findall(r"[^\s'\"@]+", part) for part in re.split(r"[;&|\n()]+", command)):
            words, paths, further = [word for word in words if not re.match(r"\w+=|exec$|then$|do$", word)], set(), []
            if words[:1] == ["cd"] and words[1:] and os.path.isdir(folder / words[1]):
                folder = Path(os.path.normpath(folder / words[1]))
            if words[:1] in (["npm"], ["pnpm"], ["yarn"], ["bun"]):
                scripts = scripts_in(folder)
                further += [scripts.get(f"{stage}{word}", "") for word in words[1:] for stage in ("pre", "", "post")]
            if any(_TOOL.fullmatch(os.path.basename(word)) for word in words[:3]):
                paths.update(_GIVEN_CONFIG.findall(" ".join(words)))
            if words[:1] == ["make"]:
                further.append(text_of(folder / "Makefile"))
            if "-m" in words[:-1] and _INTERPRETER.fullmatch(words[0]):
                paths |= _shadowing_paths(words[words.index("-m") + 1], folder)
            elif (program := _program_in(words, folder)) and names.search(program):
                paths.add(program)
                # A script that a launcher starts may be the code under test, so only its package scripts are followed.
                further += re.findall(r"\b(?:npm|pnpm|yarn|make|python[\d.]* -m) [^\n]*", text_of(folder / program))
            found.update(os.path.relpath(folder / path, root) for path in paths)
            pending += [(each, folder) for each in further]
    return found


def changes_check_settings(file: FileChange) -> bool:
    """Whether it edits a tool's settings in a file that also declares dependencies, which a fix may change."""
    read = {"package.json": _package_settings, "pyproject.toml": _tool_tables, "setup.cfg": _tool_sections}
    name = os.path.basename(file.path)
    if name.startswith("vite.config."):  # Vitest reads its settings there too.
        return any(re.search(r"\btest['\"]?\s*:", text or "") for text in (file.old, file.new))
    if name not in read:
        return False
    try:
        after = read[name](file.new or "")
    except (ValueError, configparser.Error):
        return True
    try:
        return read[name](file.old or "") != after
    except (ValueError, configparser.Error):
        return False  # The broken file is what the change repairs.


def _program_in(words: list[str], root: Path) -> str | None:
    if words and _INTERPRETER.fullmatch(words[0]):
        # After --check or -n, the file is being looked at rather than run.
        words = [] if {"--check", "-n", "-c"} & set(words) else [word for word in words[1:] if word[0] != "-"]
    path = os.path.relpath(root / words[0], root) if words else ".."
    return path if not path.startswith("..") and os.path.isfile(root / path) else None


def _shadowing_paths(module: str, root: Path) -> set[str]:
    """Returns the paths where a new file would take the module's place: `python -m pytest` would run a pytest.py."""
    name = module.partition(".")[0]
    if os.path.exists(root / name) or os.path.exists(root / f"{name}.py"):
        return set()
    return {f"{folder}{name}{rest}" for folder in ("", "src/") for rest in (".py", "/__init__.py", "/__main__.py")}


def _package_settings(text: str) -> dict[str, Any]:
    if text.strip() and not package_json(text) and text.strip() != "{}":
        raise ValueError(text)
    return {key: value for key, value in package_json(text).items() if key in _PACKAGE_KEYS}


def _tool_tables(text: str) -> dict[str, Any]:
    return {name: table for name, table in dict(tomllib.loads(text).get("tool", {})).items() if name in _TOOLS}


def _tool_sections(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if any(tool in name for tool in _TOOLS)}
