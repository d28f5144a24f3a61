"""Finds passwords in command lines, where a short flag means a password only to certain programs."""

from collections.abc import Iterator
from itertools import islice

from resolverd.redact.values import Shape, Span, secret_at
from resolverd.util.text import compiled

# Between two arguments, in a shell or in a printed list.
_GAP = r"""(?:["'], ?| )"""
_USER = r"""["']?[^\s:%"']{1,99}+[:%]"""
# A program, and what precedes the password among its arguments.
_PROGRAMS = (
    (r"mysql\w{0,9}|mariadb[\w-]{0,9}|7za?|unrar", r"""-p(?![\s,]|["'][,\]])"""),
    (r"sshpass", rf"(?<=sshpass.)-p{_GAP}?|(?<=sshpass.{{4}})-p{_GAP}"),
    (r"login|mongo\w{0,9}|twine|cqlsh|rabbitmqadmin|cypher-shell", rf"-p{_GAP}"),
    (r"redis-cli|valkey-cli", rf"(?:-a|(?i:auth)){_GAP}"),
    (r"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub", rf"-P{_GAP}?"),
    (r"ldap[a-z]{3,8}|add-generic-password", rf"-w{_GAP}"),
    (r"ssh-keygen", rf"-[NP]{_GAP}"),
    (r"openssl", rf"-k{_GAP}|pass:"),
    (r"curl|https?(?= )|smbclient", rf"(?:-[A-Za-z]{{0,4}}[uU]|-a|--(?:proxy-)?user|--auth)(?:{_GAP}|=)?{_USER}"),
    (r"htpasswd", r"-\w{0,4}b\w{0,4} (?:\S{1,200}+ ){1,2}(?=\S{1,200}+[ \r]*+(?:$|[|>;&]))"),
    (r"rabbitmqctl", r"(?:add_user|change_password) \S{1,99}+ "),
    (r"net user", r"(?<=user )\S{1,99}+ (?!/)"),
    (r"sqlplus|expdp|impdp", r"\w{1,99}+/"),
    (r"convertto-securestring", r"(?:-String )?(?=[\"'])"),
)
_ANY_PROGRAM = "|".join(program for program, _ in _PROGRAMS)
_HINTS = (" -", "'-", '"-', "sqlplus", "pdp ", "net user", "rabbitmqctl", "redis-cli")
_ARGUMENTS = r"(?:\\\r?\n|\n(?= {1,20}-)|(?! \| | && |; )[^\n]){0,300}+"
# For any program, the value must look like a password: less so after a user's name.
_AFTER_A_USER = rf""" -[uU]{_GAP}?[^\s-]{{1,99}}+ (?:[^\n]{{0,80}}? )?-[pP]{_GAP}?"""
_AFTER_A_FLAG = rf"""(?<!mkdir)[ "']-[pPaw]{_GAP}?"""
_PIPED = (
    r"""\b(?:echo|printf)(?: -n| ['"]?%s['"]?)? (?:["']?\w{1,40}:)?"""
    r"(?=[^|\n]{1,200}+\|[^|\n]{0,200}?(?:-stdin|--stdin|sudo -S|chpasswd|--with-token))"
)


def find_in_commands(text: str, lowered: str) -> Iterator[Span]:
    leads = []
    if any(map(lowered.__contains__, _HINTS)):
        leads += [(at, Shape.ANY) for at in _after_known_flags(text, lowered)]
        leads += [(found.end(), Shape.MIXED) for found in compiled(_AFTER_A_USER).finditer(text)]
        leads += [(found.end(), Shape.GENERATED) for found in compiled(_AFTER_A_FLAG).finditer(text)]
    if "|" in text and ("echo" in text or "printf" in text):
        leads += [(found.end(), Shape.ANY) for found in compiled(_PIPED).finditer(text)]
    end = 0
    for at, needs in sorted(leads):
        if at >= end and not text.startswith(("-", "'-", '"-'), at) and (span := secret_at(text, at, needs)):
            end = span.end
            yield span


def _after_known_flags(text: str, lowered: str) -> Iterator[int]:
    for found in compiled(rf"""\b(?:{_ANY_PROGRAM})(?=(?:\.exe)?[ "'])""").finditer(lowered):
        flag = next(flag for program, flag in _PROGRAMS if compiled(program).match(f"{found[0]} "))
        arguments = compiled(_ARGUMENTS).match(text, found.end())
        assert arguments
        leads = compiled(rf"""(?m)(?<=[ "'])(?:{flag})""").finditer(text, found.end(), arguments.end())
        # Two, for a proxy's password or an old one.
        yield from (lead.end() for lead in islice(leads, 2))
