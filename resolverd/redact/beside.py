"""Finds the secret that stands beside a name with no sign between them: in a pair, an entry, a tag or a sentence."""

from collections.abc import Iterator
from itertools import islice

from resolverd.redact.assigned import find_assigned
from resolverd.redact.names import Name
from resolverd.redact.values import REACH, Shape, Span, has_shape, secret_at
from resolverd.util.text import compiled

_QUOTE = r"""(?=[bu]?["'`])"""
_SETS_A_VARIABLE = (
    r"(?:\b(?:ENV|ARG|[Ss]et[Ee]nv|setx|set -\w{1,3}|(?:config|configure) set)|#define|\blogin\s+\S*[^\s:])\s+$"
)
# What precedes the name, the name itself, what leads from it to the value, and the shape that the value then needs.
_LEADS = (
    # --password x, also in a list of arguments. Help texts write --password PASSWORD.
    (
        "",
        r"^--?\w",
        r"""(?:["'], ?|[ ](?:\\\n\s{0,40})?)(?!["']?-|[A-Z_]+\b(?![^\s\]])"""
        r"""|(?:is|or|and|to|option|flag|argument|requires|must|was)\b)""",
        Shape.ANY,
    ),
    (_SETS_A_VARIABLE, "", r"[ \t]{1,40}+(?!=)", Shape.ANY),
    (r'(?:^|[\n"])[ \t]*$', r"^(?:requirepass|masterauth|rootpw|bindpw)$", r"[ \t]{1,40}+", Shape.ANY),
    # SQL's PASSWORD 'x', and setPassword("x").
    ("", r"(?i)^password$", rf" {_QUOTE}(?!.[\s,:])", Shape.ANY),
    ("", r"(?:^|\.)(?:set|with)|(?i:(?:^|\.)password$)", rf"\({_QUOTE}", Shape.ANY),
    # getenv("DB_PASSWORD", "x"), unlike a list of names.
    (
        r"""\([bu]?["']$""",
        r"[A-Z.-]",
        rf"""["'],\s{{0,40}}(?:default ?= ?)?{_QUOTE}(?!.[A-Z_]+\W)(?=[^\n,]{{1,200}}\))""",
        Shape.ANY,
    ),
    # A pair, a cell, a comparison, an argument or a sentence.
    (
        "",
        "",
        r"""["'`]?(?:[ \t]{0,60}+(?:[,|\u2502]|\((?=[bu]?["'`])|[!=]==?)\s{0,60}+|[ \t]{1,60}+)"""
        r"(?:(?:is|was|to|of|as|now|set|been|has|[05-9]|changed|reset|provided|given|used|supplied|value|-):? ){0,4}+",
        Shape.MIXED,
    ),
    ("", "(?i)pass", r" for [^\n]{1,80}?(?::| is) ", Shape.MIXED),
    # A part of a multipart form, and PHP's var_dump.
    (r' name="$', "", r'"\r?\n\r?\n', Shape.ANY),
    ("", "", r'"\]=>\s{1,40}string\(\d{1,4}\) ', Shape.ANY),
    # A heading, perhaps underlined.
    (
        r"(?:^|\n)[ \t#]*$",
        "",
        r"[ \t]{0,60}\r?\n(?:[-=]{3,99}\r?\n)?[ \t]{0,60}+(?=\S{1,200}+[ \t]{0,60}\r?(?:\n|$))",
        Shape.MIXED,
    ),
)
_OPENS_A_TAG = r"""<(?:\w+:)?$|<(?:property|entry|param|env|item|string|setting) (?:name|key)=["']$"""
_ELEMENT = r"[\"']?(?: [^<>\n]{0,200}+)?>\s{0,99}+(?:<!\[CDATA\[)?([^<\n]{1,999}?)(?:\]\]>|\s{0,99}+</|\r?\n|$)"
# The name is itself the value of "name", "key" or the like, and the secret that of "value".
_NAMES_AN_ENTRY = r"""(?i)(name|key|type|id|variable|header)["']?(?: ?[:=>] ?|[ \t]+)["']?[\w/]*$"""
_VALUE_KEY = r"""(?i:(?<![a-z_])(?:parameter|default)?value|\bdefault|\bcontent)["']?[ \t]{0,20}[:=][ \t]{0,20}"""
_ENTRY_VALUE = rf"{_VALUE_KEY}|--value |(?i:<(?:value|string)>)"
_ENTRY_ENDS = r"\}|/>|<input|\n[ \t]*+- |\n\r?\n"
_VALUE_FIRST = (
    rf"(?:[{{]\s{{0,40}}[\"']?|- |<\w+ (?:[^<>\n]{{0,80}} )?){_VALUE_KEY}(?=[^{{}}<>\n]*+\n?(?![ \t]*- )[^{{}}<>\n]*$)"
)
_IN_A_WORD = r"""[^\s"'`,;()\[\]{}<>|=:\\]"""
_WORD = rf"{_IN_A_WORD}++=*+"
_CANDIDATE = rf"(?<!{_IN_A_WORD})(?=[A-Za-z_./-]*+[\d!@#$%^&*]){_IN_A_WORD}{{6,}}+"
_SAID_FIRST = rf"""(?<![^\s"']){_WORD}["']? (?:is|as) [a-z ]*$"""
_IS_AN_ID = (
    r"""(?i)(?:(?:id|request|user|commit|pod|file|name|trace|version|for|type|property)["']?[ :=]{1,3}["']?|://\S*)$"""
)
# Near these, too, a word that looks generated is a secret.
_ABOUT_LOGGING_IN = r"(?i)^(?:tokens|secrets|passwords|login|auth|jwt\.\w+|b?crypt\.\w+)$"


def find_beside(text: str, name: Name) -> Iterator[Span]:
    before = text[max(name.start - 60, 0) : name.start]
    # A parser's token is a piece of source code.
    needs = Shape.GENERATED if before.lower().endswith("unexpected ") else name.needs
    for precedes, kind, leads, shape in _LEADS:
        lead = compiled(leads).match(text, name.end)
        is_meant = lead and compiled(kind).search(name.text) and compiled(precedes).search(before)
        if lead and is_meant and (span := secret_at(text, lead.end(), max(needs, shape))):
            yield span
            break
    if compiled(_OPENS_A_TAG).search(before):
        element = compiled(_ELEMENT).match(text, name.end)
        # Unclosed, it may be a placeholder in a line of usage, unless it is alone on its line.
        is_a_tag = element and (element[0].endswith(("/", ">")) or not before.rpartition("\n")[2].strip(" \t<"))
        if element and has_shape(element[1], max(needs, Shape.ANY if is_a_tag else Shape.MIXED)):
            yield Span(*element.span(1))
    yield from _in_its_entry(text, name, before)
    if needs is Shape.ANY or compiled(_ABOUT_LOGGING_IN).match(name.text):
        yield from _nearby(text, name, before)


def _in_its_entry(text: str, name: Name, before: str) -> Iterator[Span]:
    """Yields the value of an entry such as Kubernetes' `name:` and `value:`, or a tag's attributes."""
    key = compiled(_NAMES_AN_ENTRY).search(before)
    if not key and not compiled(r"""["']?(?::[ \t]*\r?\n| ?[:=] \{)""").match(text, name.end, name.end + 20):
        return
    next_entry = rf"""|(?i:\b{key[1].lower()})["']?(?: ?[:=]|>[^\s<])""" if key else ""
    found = compiled(f"({_ENTRY_VALUE})|{_ENTRY_ENDS}{next_entry}").search(text, name.end, name.end + 200)
    if found and found[1] and text.count("\n", name.end, found.start()) <= (4 if key else 1):
        inner = compiled(r"[^<\n]{1,999}+").match(text, found.end()) if found[1].endswith(">") else None
        if inner and has_shape(inner[0], name.needs):
            yield Span(*inner.span())
        elif not inner:
            yield from find_assigned(
                text, name._replace(start=found.start(), end=found.start() + len(found[1].rstrip(" \t:=")))
            )
            yield from filter(None, [secret_at(text, found.end(), name.needs) if found[1] == "--value " else None])
    elif key and (first := compiled(_VALUE_FIRST).search(text, max(name.start - 200, 0), name.start)):
        yield from filter(None, [secret_at(text, first.end(), name.needs)])


def _nearby(text: str, name: Name, before: str) -> Iterator[Span]:
    """Yields the words on the name's line that look like a secret. This takes any syntax that has no rule."""
    line = text[name.end : name.end + 80].partition("\n")[0]
    for word in islice(compiled(_CANDIDATE).finditer(line), 4):
        between = line[: word.start()]
        is_quoted_password = name.is_password and between.endswith(("'", '"'))
        is_close = is_quoted_password or not compiled(r"(?:^| )[A-Za-z]+[ ,.]|[,;]").search(between)
        # A word with a label of its own is another setting's.
        is_its_own = name.needs is Shape.ANY and is_close and not compiled(r"""\w["']? ?[=:] ?["']?$""").search(between)
        yield from _word_at(text, name.end + word.start(), Shape.MIXED if is_its_own else Shape.GENERATED)
    if (" is " in before or " as " in before) and (first := compiled(_SAID_FIRST).search(before)):
        yield from _word_at(text, name.start - len(before) + first.start(), Shape.GENERATED)


def _word_at(text: str, at: int, needs: Shape) -> Iterator[Span]:
    word = compiled(_WORD).match(text, at, at + REACH)
    if word and has_shape(word[0], needs) and not compiled(_IS_AN_ID).search(text, max(at - 60, 0), at):
        yield Span(*word.span())
