"""Finds the secrets that have a shape of their own: private keys, vendors' tokens, URLs, DSNs and HTTP headers."""

from collections.abc import Iterator

from resolverd.redact.values import Shape, Span, has_shape
from resolverd.util.text import compiled

KEY_BEGINS = r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
KEY_ENDS = r"-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_BLOCK = rf"(?s){KEY_BEGINS}(?:(?:(?!-----BEGIN).)*?{KEY_ENDS}|[\w\s+/=\\:,-]*)"
_TOKEN = (
    r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt])|(?<=%[0-9A-F]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))(?:"
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|npm_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}"
    r"|sk-(?:ant|proj|svcacct|or|admin|test|live)-[\w-]{16,}|sk-\w{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}"
    r"|(?:xox[abeprs]|xapp)-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|sb(?:p|_secret)_[\w-]{20,}|SG\.[\w-]{16,}+\.[\w-]{16,}|(?:key|crsr|grok)_[0-9a-f]{40,}"
    # Names such as grok_4_fast_reasoning begin alike, so this takes a capital, and digits among letters.
    r"|(?:crsr|grok)_(?=[a-z0-9_-]{0,40}+[A-Z])(?=[\w-]{0,40}?[A-Za-z]\d{1,9}[A-Za-z])[\w-]{32,}"
    r"|sk-(?=[a-z_-]{0,40}+[A-Z0-9])[\w-]{16,}|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}|(?:dckr_pat_|hvs\.|ATATT3)[\w=-]{24,}"
    r"|(?:shp(?:at|ss|ca)_|do[por]_v1_|lin_api_|ntn_|secret_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}|(?:bot)?\d{8,10}:AA[\w-]{30,}"
    r"|eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*"
    r")"
)
_ARGUMENT = r"""\s{0,40}(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w.$]{1,40}+),"""
# A word without which the pattern is not tried; the pattern, whose group is the secret; and the shape that it needs.
_PATTERNS = (
    ("://", r"://[^\s/:]{0,256}+:([^\s/]{1,512})(?=@)", Shape.ANY),
    # A generated password may hold a slash. After digits, or in an IPv6 address, that is a port and a path.
    ("://", r"://[\w.%-]{0,256}+:(?!\d*/|[$\[{<])([^\s@\"']{1,512}+)(?=@\w)", Shape.ANY),
    ("://", r"https?://([\w-]{20,512}+)(?=@)", Shape.ANY),
    ("hooks.slack", r"hooks\.slack\.com/services/([\w/-]+)", Shape.ANY),
    ("discord", r"discord(?:app)?\.com/api/webhooks/([\w/-]+)", Shape.ANY),
    ("=", r"[?&](?i:key|sig|signature|x-amz-signature)=([^\s&\"']{8,})", Shape.ANY),
    # DSNs without a scheme: Go's for MySQL, Oracle's, and user:password@host.
    ("@", r"(?<![\w.-])[\w.-]{1,64}+:(?!//)(\S{1,200}?)@(?:(?:tcp6?|unix)\(|/\w)", Shape.ANY),
    ("oracle", r"oracle:\w{1,9}:\w{1,64}+/([^\s@]{1,200}+)@", Shape.ANY),
    (
        "@",
        r"(?<![\w./@-])(?!mailto|npm:)[\w.-]{1,64}+[:/]([^\s/:\"']{1,200})"
        r"@(?!sha\d|npm:|v\d)(?:[A-Za-z(/]|\d+(?:\.\d+){3})",
        Shape.MIXED,
    ),
    # A line of .pgpass.
    (
        ":",
        r"(?m)(?<![^\n\"])[\w.*-]{1,200}+:(?:\d{4,5}|\*):[A-Za-z_*][\w-]{0,63}+:[\w*.-]{1,64}+:([^\s\"]{1,200}+)(?:\r?$|\")",
        Shape.ANY,
    ),
    (
        "authorization",
        r"(?i:authorization)[\"']?\]?[ \t]{0,9}(?:=>|[:=]|(?<=[\"']),(?= ?[\"']\w+ ))"
        r"[ \t]{0,9}\[?[\"']?(?:[\w-]{3,16} )?+"
        r"(?![\w.]{1,60}+[(\[]|self\.|this\.)([\w.~+/=-]{6,})",
        Shape.ANY,
    ),
    ("bearer ", r"(?i:\bbearer) (?=[A-Za-z]{0,20}+[\w.~+/=-])([\w.~+/=-]{8,})", Shape.ANY),
    ("basic ", r"\bBasic ([\w+/=]{8,})", Shape.LONG),
    ("cookie", r"(?i:\bcookie)(?:[\"']?: ?\[?|[\"'], ?| )[\"']?([\w.-]{1,99}+=[^\n\"']*)", Shape.ANY),
    ("curl", r" -b [\"']?([\w.-]{1,99}+=[^\s\"']+(?:(?<=;) [^\s\"']+)*+)", Shape.ANY),
    ("identified ", r"(?i)\bidentified (?:with \w{1,40} )?(?:by|as) (?:password )?[\"']([^\"'\n]{1,999}+)", Shape.ANY),
    ("identified ", r"(?i)\bidentified by ([^\s;\"']{1,200}+)", Shape.MIXED),
    # In prose and in test counts, these two words are no names.
    ("pwd", r"\b(?i:pwd)(?:[\"']? ?= ?[\"']?|[\"']?: ?[\"'])(?![/~$\[{]|\w:\\|\w+[(.])([^\s\"';]{3,})", Shape.ANY),
    ("pwd={", r"(?i:pwd)=\{([^}\n]{1,200}+)\}", Shape.ANY),
    ("pass", r"\b(?:(?i:pass)[\"']? ?= ?[\"']?|pass[\"']?: ?[\"'])(?![/~$\[]|\d{1,4}\b)([^\s\"';]{3,})", Shape.ANY),
    ("jwt.", rf"jwt\.(?:sign|verify|encode|decode)\({_ARGUMENT} ?[\"']([^\"'\n]{{1,200}}+)", Shape.ANY),
    ("bcrypt.", r"bcrypt\.(?:hash|compare|check)\w{0,4}\(b?[\"']([^\"'\n]{1,200}+)", Shape.ANY),
    # What FTP, POP, IMAP and SMTP clients send, and "login: ann / ...".
    ("pass ", r"\bUSER \S{1,99}+\r?\n[^\n]{0,40}?\bPASS (\S{1,200}+)", Shape.ANY),
    (
        "login",
        r"(?:\bLOGIN (?:\S{1,99}+ )?|(?i:login|credentials): ?\S{1,99}+ / )[\"']?([^\s\"']{1,200}+)",
        Shape.MIXED,
    ),
    ("auth plain", r"AUTH PLAIN ([\w+/=]{8,})", Shape.ANY),
    ("community", r"(?:snmp-server |\br[ow])community (\S{1,200}+)", Shape.ANY),
    # A password that follows the user's name in a call.
    ("auth", rf"(?i:auth) ?[=:]? ?[(\[]{_ARGUMENT} ?[\"']([^\"'\n]{{1,200}}+)[\"'][)\]]", Shape.ANY),
    (
        "(",
        rf"(?i:login|connect(?:ion)?|credentials?|authenticate|sign_?in|bind_s|pdo(?:->__construct)?)"
        rf"\((?:{_ARGUMENT}){{1,3}} ?"
        r"[\"']([^\"'\n]{1,200}+)[\"'](?:\)|, ?[\"']?[A-Za-z_]+[\"']?\))",
        Shape.MIXED,
    ),
)


def find_tokens(text: str) -> Iterator[Span]:
    """Yields what is certainly a secret: private keys, and tokens with a vendor's prefix."""
    for pattern in (_KEY_BLOCK, _TOKEN) if "-----BEGIN" in text else (_TOKEN,):
        for found in compiled(pattern).finditer(text):
            yield Span(*found.span())


def find_shapes(text: str, lowered: str) -> Iterator[Span]:
    yield from find_tokens(text)
    for word, pattern, needs in _PATTERNS:
        for found in compiled(pattern).finditer(text) if word in lowered else ():
            if has_shape(found[1], needs):
                yield Span(*found.span(1))
