"""Reads a line of shell far enough to tell which programs it ran, and what its exit code says of them."""

import os
import re
import shlex

# These only look, or tend files. Their failures are the caller's own, and their output may quote any error.
_LOOKING = (
    r"cat|head|tail|less|tee|sed|awk|[ef]?grep|rg|ag|find|fd|ls|tree|stat|file|wc|sort|uniq|cut|tr|diff|cmp|jq|yq"
    r"|echo|printf|pwd|which|type|test|\[\[?|true|false|exit|sleep|set|export|unset|source|\.|cp|mv|rm|mkdir|touch"
    r"|chmod|ln|kill|ps|git|gh|curl|wget|ssh|kubectl|resolverd|for|done|fi"
)
# These build, test or run the project, so that an error in their output is their own.
_RUNNING = (
    r"node|npm|npx|pnpm|yarn|bunx?|deno|tsc|tsx|vite|vitest|jest|mocha|eslint|turbo|next|playwright"
    r"|python[\d.]*|py\.?test|uv|poetry|pip3?|mypy|ruff|tox|nox|flask|alembic"
    r"|cargo|go|mvn|gradle|java|make|just|cmake|bash|sh"
)
_ASSIGNMENT = r"[A-Za-z_]\w*="
_PREFIX = rf"{_ASSIGNMENT}.*|env|time|timeout|nice|exec|command|\d+[smh]?|[{{}}]|if|while|do|then|else"
# A comment, a redirection, an operator or a word. shlex alone cannot tell a quoted `|` from a pipe.
_TOKEN = (
    r"(?s)#[^\n]*|(\d*[<>]+&?[\d-]*|&>+)|(&&|\|[|&]?|[;&()\n])"
    r"""|((?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)"""
)
_LONGEST = 4000


class Step:
    """One simple command of the line."""

    def __init__(self, words: list[str], cwd: str, *, is_decisive: bool, has_variables: bool) -> None:
        # The words leave out its variables, and wrappers such as `timeout`.
        self.words, self.cwd = words, cwd
        # The line exits 0 only if this step did.
        self.is_decisive = is_decisive
        # It was given variables of its own, so it may pass where the plain command would not.
        self.has_variables = has_variables

    @property
    def runs_project(self) -> bool:
        return "/" in self.words[0] or bool(re.fullmatch(_RUNNING, self.words[0]))


def steps_of(line: str, cwd: str) -> list[Step]:
    """Returns the steps that do more than look. A here-document, and all after it, is left out."""
    commands, steps = _commands(line[:_LONGEST].partition("<<")[0]), []
    is_plain = len(line) <= _LONGEST and not re.search(r"<<|\$\(|`|(?:^|[;\s])(?:!|if|for|while|case)\s", line)
    for place, (words, _) in enumerate(commands):
        prefix = next((count for count, word in enumerate(words) if not re.fullmatch(_PREFIX, word)), len(words))
        if not (own := words[prefix:]):
            continue
        if own[0] == "cd":
            # After a success, Claude Code gives the folder that the line has gone into.
            folder = os.path.join(cwd, os.path.expanduser("".join(own[1:2])))
            cwd = folder if os.path.isdir(folder) else cwd
        elif not re.fullmatch(_LOOKING, os.path.basename(own[0]) if own[0].startswith("/") else own[0]):
            after = {operator for _, operator in commands[place:]}
            is_decisive = is_plain and after <= {"&&", ""} and not (place and commands[place - 1][1] == "||")
            has_variables = any(re.match(_ASSIGNMENT, word) for word in words[:prefix])
            steps.append(Step(own, os.path.realpath(cwd), is_decisive=is_decisive, has_variables=has_variables))
    return steps


def _commands(line: str) -> list[tuple[list[str], str]]:
    """Returns each simple command's words, without redirections, and the operator that follows it."""
    commands: list[tuple[list[str], str]] = []
    words: list[str] = []
    is_target = False
    for redirection, operator, word in re.findall(_TOKEN, line.replace("\\\n", "").strip().rstrip(";")):
        if word and not is_target:
            words += shlex.split(word)
        elif operator and operator not in "()" and words:
            commands.append((words, operator))
            words = []
        is_target = redirection[-1:] in ("<", ">")
    return [*commands, (words, "")]
