"""Removes secrets and personal details from text. Reports are untrusted, so every pattern runs in linear time."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from resolverd.util.jsonfile import Number
from resolverd.util.text import compiled, printable

_LONGEST_CACHED = 2000
MARK = "[REDACTED]"
_SECRET_WORD = (
    r"(?:passw(?:or)?d|pass(?:phrase|code)|[_-]pass|[_-]pwd|secret|token|credentials?|[_-]auth|(?-i:[a-z]P(?:ass|wd))"
    r"|(?:api|access|secret|private|signing|encryption|account|service|role|master|auth)[_-]?key(?:[_-]base)?"
    r"|\bapi key)"
)
# DB_PASSWORD_PROD is a secret, but PASSWORD_MIN_LENGTH is only about one.
_QUALIFIER = r"(?:_(?!(?i:url|uri|file|path|dir|length|type|name|id|ttl|count|limit|expir\w*)\b)[A-Za-z0-9]{1,20}){0,3}"
_SECRET_NAME = rf"(?i)(?:{_SECRET_WORD}|_key|authorization|cookie){_QUALIFIER}$"
# Whoever has a webhook's URL can post to it, whatever its variable is called.
_WEBHOOK = re.compile(r"\w+://[^/\s]+/\S{12,}$")
KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
KEY_ENDS = re.compile(r"-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")

# Shapes that are secrets wherever they stand.
_KEY_BLOCK = rf"(?s){KEY_BEGINS.pattern}(?:.*?{KEY_ENDS.pattern}|[\w\s+/=\\:,-]*)"
_TOKEN = (
    r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt])|(?<=%[0-9A-F]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))(?:"
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|npm_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}"
    r"|sk-(?:ant|proj|svcacct|or|admin|test|live)-[\w-]{16,}|sk-\w{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}"
    r"|(?:xox[abeprs]|xapp)-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|sb(?:p|_secret)_[\w-]{20,}|SG\.[\w-]{16,}+\.[\w-]{16,}|(?:key|crsr)_[0-9a-f]{40,}"
    r"|sk-(?=[a-z_-]{0,40}+[A-Z0-9])[\w-]{16,}|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}|(?:dckr_pat_|hvs\.|ATATT3)[\w=-]{24,}"
    r"|(?:shp(?:at|ss|ca)_|do[por]_v1_|lin_api_|ntn_|secret_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}|(?:bot)?\d{8,10}:AA[\w-]{30,}"
    r"|eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*"
    r")"
)
# A long run of both digits and letters, unlike any ordinary word.
_RANDOM = r"(?=[A-Za-z_+=-]{0,40}+\d)(?=[\d_+=-]{0,40}+[A-Za-z])[\w+=-]{16}[\w+/=.-]*"
# Secrets known by what stands before them, which is the first group and is kept.
_AFTER_A_LABEL = (
    r"(://[^\s/:]{0,256}+:)[^\s/]{1,512}(?=@)",
    # A generated password may hold a slash. After digits, or in an IPv6 address, that is a port and a path.
    r"(://[\w.%-]{0,256}+:)(?!\d*/|[$\[{<])[^\s@\"']{1,512}+(?=@\w)",
    r"(https?://)[\w-]{20,512}+(?=@)",
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+",
    (
        r"((?i:authorization)\\?[\"']?[ \t]{0,9}[:=][ \t]{0,9}\\?[\"']?(?:\w{3,10} )?)"
        r"(?![A-Za-z]{3,10} \[REDACTED\])[\w.~+/=-]{6,}"
    ),
    r"((?i:\bbearer) )(?=[A-Za-z]{0,20}+[\w.~+/=-])[\w.~+/=-]{8,}",
    r"((?i:\bcookie)[\"']?: ?[\"']?)[\w.-]{1,99}+=[^\n\"']*",
    r"([?&](?i:key|sig|signature|x-amz-signature)=)[^\s&\"']{8,}",
    r"(\bcurl\b[^\n]{0,200}? (?:-u|--user) ?[\"']?[^\s:]{1,99}+:)[^\s\"']+",
    r"(\b(?:mysql\w{0,9} (?:[^\n]{0,200}? )?-p|(?:sshpass|docker login[^\n]{0,200}?) -p ))[^\s-]\S*",
    (
        rf"(--(?i:[a-z-]{{0,20}}{_SECRET_WORD})(?:[\"'], ?| )[\"']?)"
        r"""(?!-)(?:(?<=")[^"\n]{1,999}+(?=")|(?<=')[^'\n]{1,999}+(?=')|[^\s"']+)"""
    ),
    rf"(<(?i:\w{{0,20}}{_SECRET_WORD})>)[^<\n]{{1,999}}+(?=</)",
    r"(\b(?:IDENTIFIED BY|PASSWORD) ')[^'\n]{1,999}+(?=')",
    r"(\bmachine\s{1,9}+\S{1,255}+\s{1,9}+login\s{1,9}+\S{1,255}+\s{1,9}+password\s{1,9}+)\S+",
    # These words also stand in prose and code, so the value must look like a secret too.
    (r"(\b(?i:pwd|pass)[\"']? ?= ?[\"']?|\b(?:pwd|pass)[\"']?: ?[\"'])(?![/~$\[]|\w:\\|\d{1,4}\b)[^\s\"';]{3,}"),
    (
        r"((?:(?i:(?:token|secret|passw(?:or)?d)(?:_?(?:value|hash))?|(?:api|access)[ _-]?key|\bauth|\bjwt|signature"
        rf"|\bsession_?id)(?: is)?[\"']?(?: ?[:=] ?| |%3D)|\bBasic |[a-z]Key[\"']? ?[:=] ?)[\"']?){_RANDOM}"
    ),
)
_ASSIGNMENT = (
    rf"((?:(?i:{_SECRET_WORD})|_KEY){_QUALIFIER}(?:\\?[\"'])?\]?[ \t]{{0,9}}"
    # The sign may follow a type, and the value a string's prefix.
    r"""(?:: ?(?:str|string|String|bytes|SecretStr) ?(?==))?(=>|:=|=(?!=)|:(?!:))[ \t]{0,9}(?:[bfru](?=["']))?)"""
    r"""(\\"[^"\n]{1,999}?\\"|"(?:[^"\\\n]|\\.){1,999}+"|'[^'\n]{1,999}+'|`[^`\n]{1,999}+`"""
    # A quote or an ampersand ends a bare value, unless more of it follows rather than the next parameter.
    r"""|["']?[^\s"'&]++(?:["'&](?![\w.\[\]-]{1,99}+=|amp;)\w[^\s"'&]*+)*+)"""
)
# "Unexpected token: '}'" and "bin/get-token: Permission denied" are what the error is, not secrets.
_PROSE = r"(?i)(?:(?:unexpected|invalid|illegal|unknown|missing|expected|bad) |/[\w.-]{0,40})$"
_NO_VALUE = r"(?i)(?:null|none|nil|undefined|true|false|str|string|\W{0,3}|\[REDACTED\].*)[,;)}]*"
_HOME = (
    r"(?:(?<![\w.~/-])|(?<=file://)|(?<= -[IL])|(?<=\\[nt]))"
    r"(?:/?[A-Za-z]:[\\/]{1,2}Users[\\/]{1,2}(?:[^\\/\n:'\"]{1,64}(?=[\\/])|[\w.-]{1,64})"
    r"|(?:/mnt/[a-z]|/var)?/(?:Users|home)/[\w.@-]{1,64}|/root(?=/))"
)
# Not a remote such as git@host:path, a URL's user and host, or icon@2x.png.
_EMAIL = re.compile(
    r"(?<![\w.%+-])(?:(?<!://)|(?=[^\s/@]{1,64}+@[^\s/@]{1,300}+@))(?!git@)"
    r"[\w.%+-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}(?!(?:png|jpe?g|svg|[cm]?js|ts|tgz)\b)[^\W\d_]{2,24}\b"
)
# Enough that what is kept lies far from any edge, where half a secret would match no pattern.
_MOST_SCRUBBED = 1 << 19
_CUT = "\n[cut]\n"

# Every label above contains one of these words. Most text has none, and is redacted five times as fast for this test.
_LABEL_WORDS = (
    *("://", "hooks.slack", "discord", "auth", "bearer", "basic ", "cookie", "key", "sig", "jwt", "session"),
    *("curl", "mysql", "docker login", "identified by", "pass", "pwd", "secret", "token", "credential"),
)

_known: list[str] = []


def add_known_secrets(secrets: Iterable[str]) -> None:
    """Registers the user's own secrets, to be redacted from whatever this process writes or sends from now on."""
    _known[:] = sorted({*_known, *secrets}, key=len, reverse=True)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Replaces secrets with MARK. `known` are those that no pattern could recognise, such as values of variables."""
    for secret in (*known, *_known):
        text = text.replace(secret, MARK)
    return _redact_patterns_cached(text) if len(text) <= _LONGEST_CACHED else _redact_patterns(text)


def _redact_patterns(text: str) -> str:
    text = redact_tokens(text)
    if not _may_hold_a_label(text):
        return text
    for pattern in _AFTER_A_LABEL:
        text = compiled(pattern).sub(lambda found: found[1] + MARK, text)
    return compiled(_ASSIGNMENT).sub(_redact_assignment, text)


# The same field values, paths and notes are redacted several times for each report.
_redact_patterns_cached = functools.lru_cache(maxsize=256)(_redact_patterns)


def _may_hold_a_label(text: str) -> bool:
    return not text.isascii() or any(map(text.lower().__contains__, _LABEL_WORDS))


def redact_tokens(text: str) -> str:
    """Redacts only what is certainly a secret: private keys, and tokens with a vendor's prefix."""
    return compiled(_TOKEN).sub(MARK, compiled(_KEY_BLOCK).sub(MARK, text))


def without_homes(text: str) -> str:
    """Replaces anybody's home folder with ~."""
    home = os.path.expanduser("~").rstrip("/")
    if home.count("/") > 1:
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    return compiled(_HOME).sub("~", text)


def redact_fields(value: Any, known: Iterable[str] = ()) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Number) else redact(value, known)
    if isinstance(value, Mapping):
        return {
            redact_tokens(key): MARK
            if isinstance(item, str) and item and is_secret_name(key)
            else redact_fields(item, known)
            for key, item in value.items()
        }
    return [redact_fields(item, known) for item in value] if isinstance(value, list) else value


def is_secret_name(name: str) -> bool:
    return _may_hold_a_label(name) and bool(compiled(_SECRET_NAME).search(name[-60:]))


def secrets_in(environment: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the secrets among the variables, longest first, so that one which contains another is redacted whole."""
    secrets = [value for name, value in environment.items() if is_secret_name(name) or _WEBHOOK.match(value)]
    # Short values would match ordinary words.
    values = {line for secret in secrets for line in secret.splitlines() if len(line) >= 8}
    return tuple(sorted(values, key=len, reverse=True))


def _redact_assignment(found: re.Match[str]) -> str:
    label, sign, value = found.groups()
    before = found.string[max(found.start() - 42, 0) : found.start()]
    # "Invalid password: hunter22" looks like prose, but does quote the password.
    quotes_it = label.lower().startswith("passw") and before.endswith(" ") and not value.isalpha()
    is_prose = sign == ":" and compiled(_PROSE).search(before)
    if compiled(_NO_VALUE).fullmatch(value.strip("\\\"'")) or (is_prose and not quotes_it):
        return found[0]
    quote = next((quote for quote in ('\\"', '"', "'") if value.startswith(quote) and value.endswith(quote)), "")
    return f"{label}{quote}{MARK}{quote}"


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Redacts secrets, email addresses and home folders."""
    return without_homes(_EMAIL.sub(MARK, redact(text, known)))


def scrub_and_cut(text: str, limit: int, known: Iterable[str] = ()) -> str:
    """Scrubs the text and cuts out its middle. The innermost frame is first in most languages, and last in Python."""
    if len(text) > 2 * _MOST_SCRUBBED:
        text = text[:_MOST_SCRUBBED] + _CUT + text[-_MOST_SCRUBBED:]
    # A carriage return inside a line is a symptom that a recipe looks for.
    text = scrub(printable(re.sub(r"\r(?=['\u2019:])", "^M", text)), known).strip("\n")
    if len(text) <= limit or limit < 10 * len(_CUT):
        return text[:limit]
    tail = (limit - len(_CUT)) * 2 // 5
    return text[: limit - len(_CUT) - tail] + _CUT + text[-tail:]
