"""The fingerprint that identifies an error: its message and its top frame in the repo, without what varies by run."""

import re
from collections.abc import Sequence
from pathlib import Path

from resolverd.redact import without_homes
from resolverd.reports.report import Report, short_hash
from resolverd.util.text import compiled, printable

# Tools put the cause at one end or the other of a long log, and all logs of one tool begin alike.
_EACH_END = 4000
_QUOTED = re.compile(r"""((?<!\w)(?:'[^'\n]{1,200}+'|"[^"\n]{1,200}+"|`[^`\n]{1,200}+`))""")
# These vary wherever they are. Other text in quotes is taken for a name, and is kept.
_ANYWHERE = (
    (r"(?:/Users|/home)/[^/\s'\"]+|/root\b|[A-Za-z]:/Users/[^/\s'\"]+", "~"),
    (r"(?:/private)?/(?:tmp|var/folders/\w+/\w+/T)/[\w.-]+", "<tmp>"),
    (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]{6,}\b", "<id>"),
    (r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d[:_-]\d\d(?:[:_-]\d\d)?(?:[._,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
    (r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?\b", "<time>"),
    (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? {1,2}(?:[A-Z][a-z]{2} {1,2}\d\d?|\d\d? [A-Z][a-z]{2})\b", "<time>"),
    # Without a colon, what is in brackets is a code such as [404].
    (
        r"(?:\b\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f]{0,4}:[0-9a-f:]{1,38}\]|::1\b|\blocalhost)(?::\d+)?",
        "<address>",
    ),
    (r"(://[\w.-]{1,253}):\d+|(?<=<address>')(), \d+", r"\1"),
    # The value of a key such as "id" or "port", even in quotes.
    (r"""((?:(?<![A-Za-z])(?i:id|pid|port)|(?<=[a-z])I[dD])["']?[ :=]{1,3}["']?)(?=[\w-]{0,64}\d)[\w-]+""", r"\1<id>"),
    (
        r"\b(?=[a-f]{0,64}+\d)[0-9a-f]{12,64}\b|\b(?=[A-Za-z_]{0,64}+\d[A-Za-z_]{0,64}+\d[A-Za-z_]{0,64}+\d)\w{20,64}\b",
        "<id>",
    ),
)
_OUTSIDE_QUOTES = (
    (r"(?<=\w)(?::\d+){1,2}\b|\(\d+, ?\d+\)|(?<=::):\d+|(?<= ):\d{2,5}\b|(?<=sh): \d+(?=:)", ":<n>"),
    (r"(?i)\b(user|order|request|job|task|session|record|row|worker) \d+\b", r"\1 <id>"),
    (r"(?<=[a-z]_)(?=[0-9]{0,32}+[a-f])(?=[a-f]{0,32}+\d)[0-9a-f]{8,32}\b|(?<=\w\[)\d+(?=\]:)", "<id>"),
    (r"(?i)\b(lines?|ln|col|column|position|offset|port|pid|process|attempt)([ :=#]{1,3})\d+", r"\1\2<n>"),
    (
        r"(?i)((?<![a-z])(?:request|trace|job|run|session|user|order)?[ _-]?id[ :=#]{1,3}"
        r"|\b(?:req|job|txn)[_-])[\w-]{0,64}\d[\w-]*",
        r"\1<id>",
    ),
    (r"\b\d+(?:\.\d+)? ?(?:ms|s|sec|seconds?|minutes?)\b", "<time>"),
    # Not the tail of a code such as TS2307 or -32603, which says what the error is.
    (r"(?<![\w.-])\d{5,}\b|(?<=#)\d+|\b(?=[0-9]{0,11}+[a-f])(?=[a-f]{0,11}+\d)[0-9a-f]{7,11}\b", "<id>"),
)
_PYTHON_FRAME = re.compile(r'File "([^"\n]{1,500})", line \d+(?:, in (\S+))?')
_OTHER_FRAME = re.compile(
    r"^\s*+(?:at (?:async )?(?:([^\s(]{1,200}) \()?)?(?:file://)?([^\s():]{1,500}\.\w{1,5}):\d+", re.MULTILINE
)
_LIBRARY_PATH = re.compile(r"node_modules/|(?:site|dist)-packages/|/lib/python|^internal/|^<|^/usr/")


def fingerprint(report: Report, repo: Path) -> str:
    roots = roots_of(report, repo)
    return short_hash(normalised(report.message, roots), top_frame(report.trace, roots))


def roots_of(report: Report, repo: Path) -> list[str]:
    """Returns the ways in which the report may spell the repo's folder."""
    roots = [root.replace("\\", "/").rstrip("/") for root in (str(repo), report.reported_root) if len(root) > 3]
    return [*roots, *map(without_homes, roots)]  # As resolverd's reporter writes them.


def normalised(message: str, roots: Sequence[str] = ()) -> str:
    """Returns the message with placeholders for the times, ids, addresses and positions that vary by run."""
    text = printable(message if len(message) <= 2 * _EACH_END else f"{message[:_EACH_END]}\n{message[-_EACH_END:]}")
    text = _substitute(_ANYWHERE, relative(text, roots))
    # Splitting on a group puts the quoted names at the odd places.
    parts = [part if odd % 2 else _substitute(_OUTSIDE_QUOTES, part) for odd, part in enumerate(_QUOTED.split(text))]
    return " ".join("".join(parts).split())


def top_frame(trace: str, roots: Sequence[str]) -> str:
    """Returns the innermost frame that is not a library's. Python prints it last, and nearly everything else first."""
    text = relative(printable(trace[:20_000]), roots)
    frames = _PYTHON_FRAME.findall(text)[::-1] or [(file, function) for function, file in _OTHER_FRAME.findall(text)]
    own = [frame for frame in frames if not _LIBRARY_PATH.search(frame[0])]
    file, function = next((frame for frame in own if not frame[0].startswith("/")), own[0] if own else ("", ""))
    return f"{_substitute(_ANYWHERE, file.removeprefix('./'))} {function}"


def relative(text: str, roots: Sequence[str]) -> str:
    text = text.replace("\\", "/")
    for root in roots:
        text = text.replace(f"{root}/", "")
    return text


def _substitute(rules: Sequence[tuple[str, str]], text: str) -> str:
    for pattern, replacement in rules:
        # Most rules find nothing, and a search says so for half the cost.
        if (rule := compiled(pattern)).search(text):
            text = rule.sub(replacement, text)
    return text
