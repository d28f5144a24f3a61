"""Finds the programs that a command calls, and changes their words while leaving the rest of its text alone."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resolverd.util.process.run import Command

_TOKEN = re.compile(
    r"""(?:[ \t]|\\\n)+ | \#[^\n]* | 2>&1
    | (?P<end>&&|\|\||[;\n])
    | (?P<diversion>\||\d*[<>]+&?)
    | (?P<word>(?:[^\s'"\\`;&|<>()]|\\.|'[^']*'|"(?:[^"\\`]|\\.)*")+)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# These start the program that follows, and hand it the rest of the words.
_STARTERS = re.compile(r"exec|env|time|timeout|nice|xvfb-run|uv|poetry|pdm|pipenv|hatch|pixi|rye")
_NO_PROGRAMS = ("cd", "export", "set", ".", "source", "echo")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    # Offsets in the script, or places among the arguments.
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Call:
    words: tuple[Word, ...]
    # Relative to where the command starts.
    folder: str = ""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    def of(self, program: str) -> "Call | None":
        """Returns the call from the program's name on, if it starts a program whose name fits the pattern."""
        is_started = False
        for place, text in enumerate(self.texts):
            if _ASSIGNMENT.match(text):
                continue
            if re.fullmatch(program, os.path.basename(text)):
                return Call(self.words[place:], self.folder)
            if not (is_started := is_started or bool(_STARTERS.fullmatch(os.path.basename(text)))):
                break
        return None


@dataclass(frozen=True, slots=True)
class Edit:
    word: Word
    # What comes after the word. None: the word is left out.
    added: Sequence[str] | None


def calls_in(command: Command) -> list[Call]:
    """A call has no words if they cannot be known, or if its output goes elsewhere, so that flags could do harm."""
    if command == Command.argv(command.arguments):
        return [Call(tuple(Word(text, place, place + 1) for place, text in enumerate(command.arguments)))]
    calls, folder, is_diverted = [], "", False
    words: list[Word] = []
    script, at = f"{command.script}\n", 0
    while at < len(script):
        token = _TOKEN.match(script, at)
        if not token or token[0].startswith("<<") or (token["word"] and "$(" in token[0]):
            return [Call(())]
        at = token.end()
        is_diverted |= bool(token["diversion"])
        if token["word"]:
            words.append(Word("".join(shlex.split(token[0])), *token.span()))
        elif token["end"] and words:
            if words[0].text == "cd":
                folder = os.path.normpath(os.path.join(folder, words[-1].text))
            if words[0].text not in _NO_PROGRAMS:
                calls.append(Call(() if is_diverted else tuple(words), folder))
            words, is_diverted = [], False
    return calls


def edited(command: Command, edits: Sequence[Edit]) -> Command:
    script, arguments = command.script, list(command.arguments)
    for edit in sorted(edits, key=lambda edit: (edit.word.start, edit.added is not None))[::-1]:
        start = edit.word.start if edit.added is None else edit.word.end
        if command == Command.argv(command.arguments):
            arguments[start : edit.word.end] = edit.added or []
        else:
            added = "".join(f" {shlex.quote(word)}" for word in edit.added or [])
            script = script[:start] + added + script[edit.word.end :]
    return Command(script, tuple(arguments))


def keeping(command: Command, endings: Mapping[str, str]) -> Command:
    """Where the script sets one of these variables, as in `PYTHONPATH=src pytest`, the ending is added there too."""
    script = command.script
    if calls_in(command) == [Call(())]:
        return command
    for token in reversed(list(_TOKEN.finditer(script))):
        name, _, value = (token["word"] or "").partition("=")
        if name in endings and value.strip("'\"") and not re.search(rf"\$\{{?{name}\b", value):
            script = script[: token.end()] + shlex.quote(endings[name]) + script[token.end() :]
    return Command(script, command.arguments)
