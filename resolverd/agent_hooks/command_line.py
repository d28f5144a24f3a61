"""Reads a line of shell far enough to tell which programs it ran, and what its exit code says of them."""

import os
import re
import shlex

# These only look, or tend files. Their failures are the caller's own, and their output may quote any error.
_LOOKING = (
    r"cat|head|tail|less|tee|sed|awk|[ef]?grep|rg|ag|find|fd|ls|tree|stat|file|wc|sort|uniq|cut|tr|diff|cmp|jq|yq"
    r"|echo|printf|pwd|which|type|test|\[\[?|true|false|exit|sleep|set|source|\.|cp|mv|rm|mkdir|touch"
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
# With these, a success may be that of a step that never ran, or of other code than the checkout has now.
_NOT_PLAIN = (
    r"<<|\$\(|`|\|\||(?:^|[;\s])(?:!|if|for|while|case|exit)\s|\bgit\s+(?:stash|checkout|switch|restore|reset)\b"
)
_LONGEST = 4000

# A simple command's words, the operator after it, and the places at which the subshells around it open.
_Command = tuple[list[str], str, tuple[int, ...]]


class Step:
    """One simple command of the line."""

    def __init__(self, words: list[str], cwd: str, variables: dict[str, str], venv: str, *, is_decisive: bool) -> None:
        # The words leave out its variables, and wrappers such as `timeout`.
        self.words, self.cwd = words, cwd
        # Those that the line gives it, or unsets. With any, it may pass where the plain command would not.
        self.variables = variables
        # The virtual environment that the line has activated, if any.
        self.venv = venv
        # The line exits 0 only if this step did, in that folder.
        self.is_decisive = is_decisive

    @property
    def runs_project(self) -> bool:
        return "/" in self.words[0] or bool(re.fullmatch(_RUNNING, self.words[0]))


def steps_of(line: str, cwd: str) -> list[Step]:
    """Returns the steps that do more than look. A here-document, and all after it, is left out."""
    commands, steps = _commands(line), []
    is_plain = len(line) <= _LONGEST and not re.search(_NOT_PLAIN, line)
    folders: dict[tuple[int, ...], str] = {(): cwd}
    exported, venv = dict[str, str](), ""
    for place, (words, _, shell) in enumerate(commands):
        cwd = next(folders[shell[:depth]] for depth in range(len(shell), -1, -1) if shell[:depth] in folders)
        prefix = next((count for count, word in enumerate(words) if not re.fullmatch(_PREFIX, word)), len(words))
        program, *arguments = words[prefix:] or ["export", *words]
        if program in ("cd", "pushd", "popd"):
            folder = os.path.normpath(os.path.join(cwd, _way(arguments)))
            if program != "popd" and os.path.isdir(folder):
                folders[shell] = folder
            else:  # As after `cd $DIR` or `cd -`, the folder is only a guess from here on.
                is_plain = False
        elif program in ("export", "unset"):
            exported |= _assigned(arguments) if program == "export" else dict.fromkeys(arguments, "")
        elif program in ("source", ".") and (script := _way(arguments)).endswith("bin/activate"):
            venv = os.path.normpath(os.path.join(cwd, script, "../.."))
        elif os.path.isdir(cwd) and not re.fullmatch(_LOOKING, re.sub(r"^/.*/", "", program)):
            is_decisive = is_plain and {operator for _, operator, _ in commands[place:]} <= {"&&", ""}
            variables = exported | _assigned(words[:prefix])
            steps.append(Step(words[prefix:], os.path.realpath(cwd), variables, venv, is_decisive=is_decisive))
    return steps


def start_of(line: str, end: str) -> str:
    """Returns where the line began, from the folder that it ended in. A name that `..` hides becomes `?`."""
    ways = [_way(words[1:]) for words, _, shell in _commands(line) if words[:1] in (["cd"], ["pushd"]) and not shell]
    names = [name for name in os.path.normpath(os.path.join(".", *ways)).split("/") if name != "."]
    down = "".join(f"/{name}" for name in names if name != "..")
    return (end.removesuffix(down) + "/?" * names.count("..") or "/") if end.endswith(down) else end


def _way(arguments: list[str]) -> str:
    return os.path.expanduser(arguments[0] if arguments else "~")


def _assigned(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words if re.match(_ASSIGNMENT, word))


def _commands(line: str) -> list[_Command]:
    """Redirections are left out."""
    commands: list[_Command] = []
    words: list[str] = []
    is_target, shell, of_words = False, tuple[int, ...](), tuple[int, ...]()
    text = line[:_LONGEST].partition("<<")[0].replace("\\\n", "").strip().rstrip(";")
    for place, (redirection, operator, word) in enumerate(re.findall(_TOKEN, text)):
        if word and not is_target:
            of_words = of_words if words else shell
            words += shlex.split(word)
        elif operator in ("(", ")"):
            shell = (*shell, place) if operator == "(" else shell[:-1]
        elif operator and words:
            commands.append((words, operator, of_words))
            words = []
        is_target = redirection[-1:] in ("<", ">")
    return [*commands, (words, "", of_words)]
