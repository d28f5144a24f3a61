"""Edits JSON as text, so that all but the edited member stays as its author wrote it, comments included."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

# The keys and indexes that lead from the top to a value.
Route = Sequence[str | int]

# Strings are matched first, so that nothing inside one is taken for a comment.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_read_value = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    name: str | int
    # In an object, a member starts at its key.
    start: int
    value_start: int
    end: int


def parse(text: str, *, comments: bool = True) -> Any:
    """Returns the value. Raises ValueError for all that is not JSON, and for a repeated key."""
    return json.loads(_blanked(text) if comments else text, object_pairs_hook=_unique, parse_constant=_refuse)


def comments_in(text: str) -> list[str]:
    return list(filter(None, _STRING_OR_COMMENT.findall(text)))


def replace(text: str, route: Route, value: str) -> str:
    member = _find(_blanked(text), route)
    return text[: member.value_start] + json.dumps(value, ensure_ascii=False) + text[member.end :]


def append(text: str, route: Route, value: object, key: str | None = None) -> str:
    """Adds a last member to the array or, with a key, to the object."""
    bare = _blanked(text)
    container = _find(bare, route)
    members, close = _members(bare, container), container.end - 1
    label = "" if key is None else f"{json.dumps(key)}: "
    last = members[-1].end if members else container.value_start + 1
    layout = bare[container.value_start : close] if members else bare.strip()
    if "\n" not in layout and (members or route):
        return text[:last] + (", " if members else "") + label + json.dumps(value, ensure_ascii=False) + text[last:]
    newline, outer = _newline(text), _margin(text, container.start)
    step = next(iter(re.findall(r'(?m)^[ \t]+(?=")', bare)), "  ")
    line_start = newline + (_margin(text, members[-1].start) if members else outer + step)
    added = ("\n" + label + json.dumps(value, ensure_ascii=False, indent=step)).replace("\n", line_start)
    # A comment after the last member is about that member, and so stays before the new one.
    comments = text[last:close].rstrip()
    space = text[last + len(comments) : close]
    if not members and "\n" not in space:
        space = newline + outer
    return text[:last] + ("," if members else "") + comments + added + space + text[close:]


def delete(text: str, route: Route) -> str:
    """Removes a member and one comma. Any comments in it stay."""
    bare = _blanked(text)
    container, member = _find(bare, route[:-1]), _find(bare, route)
    members = _members(bare, container)
    head, tail = text[: member.start], text[member.end :]
    if member != members[-1]:
        comma = bare.index(",", member.end) - member.end
        tail = tail[:comma] + tail[comma + 1 :]
    elif member != members[0]:
        comma = bare.rindex(",", 0, member.start)
        head = head[:comma] + head[comma + 1 :]
    line_start = _newline(text) + _margin(text, member.start)
    head += "".join(comment + line_start for comment in comments_in(text[member.start : member.end]))
    rest = tail.lstrip(" \t")
    if rest.startswith(("\n", "\r")):
        return head.rstrip() + rest
    # More follows on this line. Joining it to the line before could put it inside a comment.
    is_inline_last = member == members[-1] and not head.rstrip(" \t").endswith("\n")
    return head.rstrip() + tail if is_inline_last else head + rest


def _blanked(text: str) -> str:
    """Returns the text with spaces for its comments, so that positions and line numbers hold for both."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _find(bare: str, route: Route) -> _Member:
    start = _skip(bare, 0)
    found = _Member("", start, start, len(bare.rstrip()))
    for name in route:
        found = next(member for member in _members(bare, found) if member.name == name)
    return found


def _members(bare: str, container: _Member) -> list[_Member]:
    members, end = list[_Member](), container.value_start + 1
    while (start := _skip(bare, end)) < container.end - 1:
        name, end = _read_value(bare, start) if bare[container.value_start] == "{" else (len(members), start)
        value_start = _skip(bare, end)
        _, end = _read_value(bare, value_start)
        members.append(_Member(name, start, value_start, end))
    return members


def _skip(bare: str, position: int) -> int:
    separators = _SEPARATORS.match(bare, position)
    assert separators
    return separators.end()


def _margin(text: str, position: int) -> str:
    line = text[:position].rpartition("\n")[2]
    return line.removesuffix(line.lstrip(" \t"))


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {json.dumps(repeated[0])} is there twice")
    return dict(pairs)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")
