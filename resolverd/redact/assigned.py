"""Finds the secret that follows a name and a sign, as in `password: ...`, on the same line or the next ones."""

from collections.abc import Iterator
from itertools import islice

from resolverd.redact.names import Name
from resolverd.redact.values import REACH, Shape, Span, Value, has_shape, secret_at, value_at
from resolverd.util.text import compiled

# After the name's closing quote, bracket or Markdown stars.
_SIGN = r"""["'`]?\]?(?:\*\*)?[ \t]{0,60}+(=>|[:?+]=|=(?!=)|:(?!:)|->)(?:\*\*(?= ))?[ \t]{0,60}+"""
_OPENS_A_BLOCK = r"([|>][+-]?|[\[(\\]|\"\"\")?[ \t]{0,9}\r?\n"
# What follows these words is what the error is: "Unexpected token: punc", "bin/get-token: Permission denied".
_BEFORE_PROSE = r"(?i)(?:(?:unexpected|invalid|illegal|unknown|missing|expected|bad) |/)$"
_PROSE = (
    r"(?i)\b(?:must|should|can(?:not|'t)|could|not|no such|required|invalid|missing|expected|unexpected|denied|refused"
    r"|fail(?:ed|ure)|error|expired|too (?:short|long|weak|many)|incorrect|unknown|unbound|empty|unset|unable"
    r"|undefined)\b"
)
_TYPE = (
    r"(?:&?str|[Ss]tring|bytes|int|object|bool(?:ean)?|number|any|[A-Za-z]{0,30}(?:Token|Str|Key|Credentials?)"
    r"|[A-Z][a-z]+(?= [=|]))"
)
_OBJECT = r"(?:self|this|os|process|import|config|settings|req|request|args|options|opts|env|var|data|user|params|ctx)"
_CODE = (
    r"(?:await|new|lambda|function|async|typeof|yield|not) [\w(]"
    # A call or a subscript, closed or continued on the next line.
    r"|[$&!]?[A-Za-z_]+(?:(?:\??\.|::|->)\w+)*+!?[(\[](?:[^\n]{0,200}?[)\]](?![^\s,;:.?)\]}\"'`])|\r?$)"
    rf"|\$?{_OBJECT}(?:(?:\??\.|->)[A-Za-z_]+\d?)++(?![\w@#$%-])"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)*\.(?i:\w*(?:password|secret|token|key))\b(?![@#$%-])"
)
_VARIABLE = (
    r"(?:[a-z_]+_|[a-z]+(?=[A-Z]))?(?i:password|pwd|secret|token|(?:api_?)?key)(?=[,)]|;\r?$| (?:or|\|\||\?\?|if) )"
)
_DEFAULT = r"""(?:\|\||\?\?|\?:|\bor|\belse|default(?:_value)? ?[=:]|^[\w\[\]<>&|. ]{1,40} =) ?(?=[bru]?["'`])"""
_STRING = r"""[bru]?(?:"[^"]*+"|'[^']*+'|`[^`]*+`)"""
_SHELL_DEFAULT = r"\$\{[\w.]+(?::?[=-]|:(?!\?))([^}\n]+)\}"
_SETTING = r"""["']?[\w./-]{1,99}+["']?(?::(?: |$)| ?=(?!=|$))"""
_WORD = r"""[^\s"'\\]++(?:'\w++)?+"""
# Up to a comment or the next setting.
_REST_OF_PHRASE = rf"(?: (?![#(|\[-]|[\w.-]{{1,40}}+ ?[=:]){_WORD}){{1,30}}+"
_PLAIN_WORDS = r"""(?: [\w!?]{1,40}+){1,30}+(?=[;,"']|[ \t]{0,9}\r?$)"""


def find_assigned(text: str, name: Name) -> Iterator[Span]:
    if text.endswith("${", 0, name.start):
        yield from _shell_default(text, name.start - 2, name)
        return
    if not (sign := compiled(_SIGN).match(text, name.end)):
        return
    if block := compiled(_OPENS_A_BLOCK).match(text, sign.end()):
        yield from _on_next_lines(text, name, block.end(), opener=block[1] or "")
    elif value := value_at(text, sign.end()):
        line = text[value.start : value.start + 300].partition("\n")[0]
        is_shell = name.text.isupper() and sign[0] == "=" and not text.startswith(("os.", "process."), value.start)
        if line.startswith("${"):
            yield from _shell_default(text, value.start, name)
        elif not value.is_quoted and not is_shell and _is_code(line, name, sign[1]):
            yield from _literals_in(text, value.start, line, name)
        elif span := secret_at(text, sign.end(), max(name.needs, _shape_needed(text, name, sign[1], value))):
            yield span if value.is_quoted else _with_its_phrase(text, name, sign[1], span)


def _shell_default(text: str, at: int, name: Name) -> Iterator[Span]:
    default = compiled(_SHELL_DEFAULT).match(text, at, at + REACH)
    if default and has_shape(default[1], name.needs):
        yield Span(*default.span(1))


def _shape_needed(text: str, name: Name, sign: str, value: Value) -> Shape:
    if sign == "->":
        return Shape.MIXED
    before = text[max(name.start - 12, 0) : name.start]
    if sign == ":" and compiled(_BEFORE_PROSE).search(before):
        return Shape.MIXED
    if value.is_quoted:
        # A form's errors are keyed by its fields: {"password": "must not be empty"}.
        return Shape.MIXED if " " in value.text and compiled(_PROSE).search(value.text) else Shape.ANY
    # A chain of causes: "cannot refresh the token: context deadline exceeded".
    is_in_a_sentence = name.text.isalpha() and name.text.islower() and compiled(r"[a-z] $").search(before)
    if sign == ":" and is_in_a_sentence and not name.is_password:
        return Shape.MIXED
    start = compiled(r"(?:[A-Za-z']{1,20}+ ){0,3}+[A-Za-z']{0,20}").match(text, value.start)
    is_prose = start and compiled(_PROSE).search(start[0] if sign == ":" else value.text[:9])
    return Shape.MIXED if is_prose and not compiled(r"[\d_-]").search(value.text) else Shape.ANY


def _is_code(line: str, name: Name, sign: str) -> bool:
    if compiled(_CODE).match(line) or compiled(r"""[\[{(]+ ?(?:[bu]?["']|\w+: |\r?$)""").match(line):
        return True
    if sign == ":" and compiled(rf"{_TYPE}(?![\w!@#$%^&*-]| [a-z])").match(line):
        return True
    # password=password is code, but password=secret may be a password.
    variable = None if name.text.isupper() else compiled(_VARIABLE).match(line)
    return bool(variable and (name.text.endswith(variable[0]) or not (variable[0].isalpha() and variable[0].islower())))


def _literals_in(text: str, at: int, code: str, name: Name) -> Iterator[Span]:
    """Yields the strings in an expression that are its default, or look like a secret."""
    defaults = {found.end() for found in compiled(_DEFAULT).finditer(code)}
    for literal in islice(compiled(_STRING).finditer(code), 5):
        # A parsed form has each value in a list.
        is_the_value = literal.start() in defaults or (name.is_password and code[: literal.start()] == "[")
        needs = Shape.ANY if is_the_value else Shape.MIXED
        is_a_key = code[literal.end() :].startswith(":")
        if not is_a_key and (span := secret_at(text, at + literal.start(), max(name.needs, needs))):
            yield span


def _with_its_phrase(text: str, name: Name, sign: str, span: Span) -> Span:
    """Extends a bare value over the words after it, where they may belong to it."""
    first = text[span.start : span.end]
    starts_the_line = compiled(r'(?:^|[\n"])[ \t-]*$').search(text[max(name.start - 40, 0) : name.start])
    is_chosen = name.is_password and starts_the_line and len(first) < 20 and sign == ":"
    if not (first.lstrip("{").isalpha() or is_chosen):
        return span
    # After PASSWORD=word may come a command.
    is_tight = sign == "=" and text[span.start - 1] == "=" and not first.startswith("{")
    rest = compiled(f"(?m){_PLAIN_WORDS if is_tight else _REST_OF_PHRASE}").match(text, span.end, span.end + REACH)
    return Span(span.start, rest.end()) if rest else span


def _on_next_lines(text: str, name: Name, at: int, *, opener: str) -> Iterator[Span]:
    """Yields the values on the lines below a name: YAML's plain and block scalars, and the items of a list."""
    before = text[max(name.start - 200, 0) : name.start].rpartition("\n")[2]
    # Unlike in `if not token:`, nothing precedes it but what a log or a code frame puts before every line.
    is_a_key = bool(compiled(r"""(?:^[+-]?|[\W\dE] |^ |\t)["']?$""").search(before))
    column, is_a_block = len(before.rstrip("\"'")) if is_a_key else 0, opener.startswith(("|", ">"))
    for number, found in enumerate(compiled(r"[^\n]++\n?|\n").finditer(text, at, at + 8 * REACH)):
        line = found[0].rstrip()
        is_below = line[column:].startswith((" ", "\t", "- "))
        margin = line[: len(line) - len(line[column if is_below else 0 :].lstrip().removeprefix("- "))]
        value, start = line[len(margin) :], found.start() + len(margin)
        if (
            not value
            or value.startswith('"""')
            or (number and not is_below)
            or (not is_a_block and compiled(_SETTING).match(value))
        ):
            return
        is_scalar = is_a_key and not opener and not number and not margin.endswith("- ") and _is_text(value, name)
        is_string = value.startswith(("'", '"')) and not number and opener != "[" and ": " not in value
        if is_below and (is_a_block or is_scalar) and not is_string:
            span = Span(start, start + len(value)) if has_shape(value, name.needs) else None
        else:
            span = secret_at(text, start, max(name.needs, Shape.ANY if is_below and is_string else Shape.MIXED))
        if span:
            yield span._replace(named_at=name.start)
        if not is_below or not (span or is_a_block):
            return


def _is_text(value: str, name: Name) -> bool:
    return not (_is_code(value, name, ":") or compiled(rf"{_PROSE}|^[#{{]|^at |: ").search(value))
