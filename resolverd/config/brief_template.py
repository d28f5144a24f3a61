"""The template of a fixer's brief: text with $names in it."""

from pathlib import Path
from string import Template

from resolverd.util.text import decode

_PACKAGED = Path(__file__).with_name("brief.md")
_NAMES = (
    "report",
    "reporter_notes",
    "failing_output",
    "tried",
    "known_answers",
    "checks",
    "classify",
    "skill",
    "advice",
)


def read_template(file: Path | None) -> Template:
    return Template(decode((file or _PACKAGED).read_bytes()).replace("\r\n", "\n"))


def check_template(file: Path) -> Path:
    try:
        used = read_template(file).get_identifiers()
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror}; check the path") from None
    # Capitals are left alone, since a brief may mention $HOME or $RESOLVERD_REPORT.
    if unknown := [name for name in used if name not in _NAMES and not name.isupper()]:
        raise ValueError(f"{file} uses ${unknown[0]}; use one of {', '.join(_NAMES)}, or write $$ for a dollar sign")
    if "report" not in used:
        raise ValueError(f"{file} never gives the error; add $report")
    return file
