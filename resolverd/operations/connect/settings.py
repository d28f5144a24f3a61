"""Finds, adds and removes our hooks in the text of an agent's JSON settings."""

import functools
import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from resolverd.errors import UnreadableError
from resolverd.operations.connect import json_text
from resolverd.operations.connect.agents import Agent
from resolverd.operations.connect.command import is_ours
from resolverd.operations.connect.target import BOM, Target


@dataclass(frozen=True, kw_only=True)
class Hook:
    """One of ours, as the file has it."""

    event: str
    matcher: object
    route: json_text.Route
    fields: dict[str, Any]

    @property
    def command(self) -> str:
        return str(self.fields["command"])


def load(target: Target, text: str) -> dict[str, Any]:
    """Returns the settings, or refuses those that the agent could not read or that have no place for our hooks."""
    try:
        settings = json_text.parse(_split(text)[1], comments=target.agent.reads_comments)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"{target.file}: not valid JSON ({_cause(error, text)})", "correct it first") from None
    if not isinstance(settings, dict):
        raise UnreadableError(f"{target.file}: not a JSON object", "correct it first")
    if not isinstance(events := settings.get("hooks", {}), dict):
        raise UnreadableError(f'{target.file}: "hooks" is not an object', "correct it first")
    for event in target.agent.events:
        if not isinstance(entries := events.get(event, []), list) or not all(isinstance(e, dict) for e in entries):
            raise UnreadableError(f'{target.file}: "hooks.{event}" is not a list of objects', "correct it first")
    return settings


def our_hooks(agent: Agent, settings: dict[str, Any]) -> Iterator[Hook]:
    for event, entries in settings.get("hooks", {}).items():
        for index, entry in _objects(entries):
            route = ("hooks", event, index)
            in_group = [((*route, "hooks", place), fields) for place, fields in _objects(entry.get("hooks"))]
            for where, fields in in_group if agent.grouped else [(route, entry)]:
                if is_ours(fields.get("command")):
                    yield Hook(event=event, matcher=entry.get("matcher"), route=where, fields=fields)


def in_place(agent: Agent, hooks: list[Hook]) -> dict[str, Hook]:
    """Returns, for each of the agent's events that has one, the first hook with the right matcher."""
    return {hook.event: hook for hook in reversed(hooks) if (hook.event, hook.matcher) in agent.events.items()}


def with_hooks(target: Target, text: str, command: str) -> str:
    agent, settings = target.agent, load(target, text)
    mark, text = _split(text)
    hooks = list(our_hooks(agent, settings))
    kept = in_place(agent, hooks)
    # These are changed where they stand, since Codex ties the approval of the user's hooks to their positions.
    for hook in kept.values():
        if hook.command != command:
            text = json_text.replace(text, (*hook.route, "command"), command)
    text = _delete(text, [hook for hook in hooks if hook not in kept.values()])
    for key, value in {**agent.required, "hooks": {}}.items():
        if key not in json_text.parse(text):
            text = json_text.append(text, (), value, key)
    for event in agent.events:
        if event not in json_text.parse(text)["hooks"]:
            text = json_text.append(text, ("hooks",), [], event)
        if event not in kept:
            text = json_text.append(text, ("hooks", event), _entry(agent, event, command))
    return mark + text


def without_hooks(target: Target, text: str) -> str:
    if not (hooks := list(our_hooks(target.agent, load(target, text)))):
        return text
    mark, text = _split(text)
    return mark + _delete(text, hooks)


def is_empty(target: Target, text: str) -> bool:
    """Whether it holds nothing of the user's."""
    return load(target, text) in ({}, target.agent.required) and not json_text.comments_in(text)


def _entry(agent: Agent, event: str, command: str) -> dict[str, object]:
    hook, matcher = {"command": command, **agent.hook_fields}, agent.events[event]
    return {**({"matcher": matcher} if matcher else {}), **({"hooks": [hook]} if agent.grouped else hook)}


def _delete(text: str, hooks: list[Hook]) -> str:
    """Removes the hooks, each with the containers that hold nothing else."""
    for hook in reversed(hooks):  # From the last, so that the routes of the others stay true.
        route, settings = hook.route, json_text.parse(text)
        while len(route) > 1 and len(functools.reduce(operator.getitem, route[:-1], settings)) == 1:
            # A group's matcher means nothing without its list of hooks.
            route = route[:-2] if route[3:] == ("hooks", 0) else route[:-1]
        text = json_text.delete(text, route)
    return text


def _split(text: str) -> tuple[str, str]:
    """Returns the byte order mark, if there is one, and the JSON."""
    mark, rest = BOM if text.startswith(BOM) else "", text.removeprefix(BOM)
    return mark, rest if rest.strip() else "{}\n"


def _objects(value: object) -> list[tuple[int, dict[str, Any]]]:
    # Gemini keeps options among its events, and another event's shape is not ours to judge.
    return [(i, item) for i, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def _cause(error: Exception, text: str) -> str:
    if "\0" in text:
        return "it is not saved as UTF-8"
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    what = "a comment" if error.doc.startswith(("//", "/*"), error.pos) else error.msg.removesuffix(" at")
    return f"{what} at line {error.lineno}"
