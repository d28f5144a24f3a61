"""Reads JSON whose shape nobody has promised: what is absent, or of another type, counts as empty."""

import json


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    return found if isinstance(found := at(value, *keys), str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    return found if isinstance(found := at(value, *keys), list) else []


def number_at(value: object, *keys: str) -> int | None:
    return found if type(found := at(value, *keys)) is int else None


def parsed(value: object) -> object:
    """Returns what a text of JSON holds, and anything else as it is."""
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except ValueError:
        return value
