"""`next build`, which prints the place on the line above the error."""

import re

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools.base import Found, Hit, Tool, ToolKind, Trigger, place_in

_PLACE = re.compile(r"(?P<file>\.{1,2}[/\\].+?\.\w+|\S+\.\w+(?=:))(?::(?P<line>\d{1,9}):(?P<column>\d{1,9}))?")


def _read(hit: Hit) -> Found:
    if not (place := _PLACE.fullmatch(hit.text_above)):
        return []
    return [Diagnostic("next", hit.match[0], *place_in(place))]


TOOL = Tool(
    name="next",
    kind=ToolKind.COMPILER,
    triggers=(Trigger(["Type error: ", "Module not found: "], r"(?<!\S)(?:Type error|Module not found): .*", _read),),
    front_page="https://nextjs.org/docs",
    check="npx next build",
)
