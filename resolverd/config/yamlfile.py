"""Reads YAML as people save it. Every scalar stays a string, so `run: true` is a command and `1.10` keeps its zero."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from resolverd.errors import UsageError, explain
from resolverd.util.text import decode, one_line, unfenced

KeyPath = tuple[str, ...]
MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
_TABS = re.compile(r"^[ \t]+(?:-\t)?|(?<=\w:)\t+|(?<!\t)\t++(?=#|\r?$)", re.MULTILINE)


def load_yaml(path: Path, *, strict: bool = True) -> dict[str, Any]:
    """Returns the file's mapping. Unless `strict`, as for another tool's file, tags and repeated keys are allowed."""
    try:
        return parse_yaml(read_yaml_bytes(path), path, strict=strict)
    except OSError as error:
        raise UsageError(explain(error, path)) from None


def parse_yaml(data: bytes, path: Path, *, strict: bool) -> dict[str, Any]:
    try:
        documents = [_Builder(path, strict).build(node) for node in _compose(_text(data))]
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply, or an alias contains itself; flatten it") from None
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise UsageError(f"{place}: not valid YAML ({one_line(problem)}); check its indentation and quotes") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise UsageError(f"{path}: holds {len(documents)} YAML documents; keep one to a file")
    if documents and not isinstance(documents[0], dict):
        raise UsageError(f"{path}: not a mapping; write it as `key: value` lines")
    return documents[0] if documents else {}


def load_packaged_yaml(path: Path) -> dict[str, Any]:
    """Reads one of the package's own files with libyaml, which is ten times as fast and saves 25 ms of every start.

    It is not for users' files: it repairs nothing, and deep nesting can crash it.
    """
    try:
        found = yaml.load(path.read_bytes(), yaml.CBaseLoader) if yaml.__with_libyaml__ else None
    except (OSError, yaml.YAMLError):
        found = None
    return found if isinstance(found, dict) else load_yaml(path)


def scalar_values(data: bytes) -> Iterator[tuple[KeyPath, str]]:
    """Yields each plain value with the keys that lead to it, repeated ones too, from YAML that `parse_yaml` accepts."""

    def walk(node: yaml.Node, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                yield from walk(value, (*path, str(key.value)))
        elif isinstance(node, yaml.ScalarNode):
            yield path, node.value

    for document in _compose(_text(data)):
        yield from walk(document, ())


def read_yaml_bytes(path: Path) -> bytes:
    # Opening a pipe would otherwise wait for a writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode) and str(path) != os.devnull:
            raise UsageError(f"{path}: not a regular file; replace it with one")
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path}: over the 1 MiB limit; shorten it")
    return data


def _text(data: bytes) -> str:
    # Web pages paste no-break spaces, which YAML and shells would take for part of a word.
    return unfenced(decode(data).rstrip("\x00\x1a")).replace("\xa0", " ")


def _compose(text: str) -> list[yaml.Node]:
    """Parses the text. Tabs as indentation, which YAML forbids, are accepted if each usual width means the same."""
    try:
        return list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError:
        readings = {}
        for width in (2, 4, 8) if "\t" in text else ():
            with contextlib.suppress(yaml.YAMLError):
                spaced = _with_spaces(text, width)
                shape = tuple(repr(event) for event in yaml.parse(spaced, yaml.SafeLoader))
                readings[shape] = spaced
        if len(readings) != 1:
            raise
        return list(yaml.compose_all(readings.popitem()[1], yaml.SafeLoader))


def _with_spaces(text: str, tab_width: int) -> str:
    return _TABS.sub(lambda found: found[0].expandtabs(tab_width), text)


class _Builder:
    """Turns YAML nodes into values, and counts them because a few lines of aliases can stand for billions."""

    def __init__(self, path: Path, strict: bool) -> None:
        self._path, self._strict, self._count = path, strict, 0

    def build(self, node: yaml.Node) -> Any:
        self._count += 1
        if self._count > MAX_VALUES:
            raise UsageError(f"{self._path}: expands to over {MAX_VALUES:,} values; use fewer aliases")
        # YAML would drop the "!" of `when: ! test -f x` silently, and the command would mean the opposite.
        if self._strict and str(node.start_mark.buffer)[node.start_mark.pointer or 0] == "!":
            raise self._error(node, "a leading ! is read as a YAML tag; put the value in quotes")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = str(self.build(key_node)), self.build(value_node)
            if key_node.tag.endswith(":merge"):
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._error(key_node, "<< needs a mapping; point it at one")
                    inherited = merged | inherited
            elif key in own and self._strict:
                raise self._error(key_node, f"{one_line(key, 60)} is set twice; keep one")
            else:
                own[key] = value
        return inherited | own

    def _error(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(f"{self._path}:{node.start_mark.line + 1}: {message}")
