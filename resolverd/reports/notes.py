"""A report's notes in parts, and the one place where they become the text that a reporter prints."""

import functools
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from textwrap import indent

from resolverd.redact import redact
from resolverd.reports.headline import headline
from resolverd.util.text import one_line


class NextStep(StrEnum):
    """What the reporter should do. The values are stored, so only the words below may change."""

    WAIT = "wait"
    RETRY = "retry"
    RETRY_OR_RESTART = "retry-or-restart"
    RESTART = "restart"
    # Follow the notes' remedy.
    MEND = "mend"
    SKIP = "skip"
    SKIP_OR_CHANGE_CALL = "skip-or-change-call"
    SKIP_OR_FETCH_PERSON = "skip-or-fetch-person"
    SKIP_FOR_NOW = "skip-for-now"
    FETCH_PERSON = "fetch-person"

    @classmethod
    def parse(cls, stored: object) -> "NextStep | None":
        return next((step for step in cls if step == stored), None)


_OPENINGS = {
    NextStep.WAIT: "Wait: {cause}",
    NextStep.RETRY: "Retry.",
    NextStep.RETRY_OR_RESTART: (
        "Retry. If it fails as before, restart the MCP server {server}, which may hold the old state, and retry."
    ),
    NextStep.RESTART: "Restart the MCP server {server}, then retry: until then it runs the old code.",
    NextStep.MEND: "Do not retry yet: {cause}",
    NextStep.SKIP: "Skip this step: {cause}",
    NextStep.SKIP_OR_CHANGE_CALL: "Skip this step, or change the call: {cause}",
    NextStep.SKIP_OR_FETCH_PERSON: "Skip this step, or fetch a person: {cause}",
    NextStep.SKIP_FOR_NOW: "Skip this step for now, or fetch a person: {cause}",
    NextStep.FETCH_PERSON: "Fetch a person: {cause}",
}
NOT_RETRIED = "The original call was not retried."
# What begins the line of a remedy, and the line that a duplicate's notes gain.
NEXT, SAME_ERROR = "Next: ", "This is the same error as "
_KNOWN_ANSWER = "Known answer: "
_LONGEST_GIST = 500


@dataclass(frozen=True, slots=True)
class Item:
    """One entry in the list of what was tried, with the output that shows it."""

    text: str
    output: str = ""


@dataclass(frozen=True, slots=True)
class Gist:
    """What the notes come to for a person, without the advice to the reporter: one line each."""

    why: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class Notes:
    """The parts, in the order in which they are printed."""

    # None for notes that a person wrote.
    next_step: NextStep | None
    cause: str = ""
    _: KW_ONLY
    # The MCP server that the next step speaks of.
    server: str = ""
    # Finished text, from a person or from another report. It stands in place of the next step's words.
    verbatim: str | None = None
    # Our own words only: it is not scrubbed, so that a command in it can be pasted.
    remedy: str = ""
    tried: Sequence[Item] = ()
    # The one of them that gave the report its reason, if it says more than the cause does.
    decisive: Item | None = None
    # What was done, how we know that it worked, and afterwords such as the cost.
    done: Sequence[str] = ()
    proof: str = ""
    footnotes: str = ""
    # From the ledger.
    regression: str = ""
    known_answers: Sequence[str] = ()

    @functools.cached_property
    def text(self) -> str:
        opening = self.verbatim
        if opening is None and self.next_step:
            opening = redact(_OPENINGS[self.next_step].format(cause=self.cause, server=self.server))
        body = redact(lines(*map(_listed, self.tried), *self.done, self.proof, self.footnotes))
        # An earlier release stored these with less scrubbed.
        answers = (f"{_KNOWN_ANSWER}{redact(each)}" for each in self.known_answers)
        return lines(opening or "", self.remedy, body, self.regression, *answers)

    @property
    def gist(self) -> Gist:
        """It is empty for finished text, of which `gist_in` makes what it can."""
        done = next(filter(None, self.done), "").partition("\n")[0]
        why = _in_short(self.decisive) if self.decisive else self.cause or done
        remedy = self.remedy.removeprefix(NEXT) if self.remedy.startswith(NEXT) else ""
        return Gist(one_line(redact(why), _LONGEST_GIST), one_line(redact(remedy), _LONGEST_GIST))


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def retry_passed(command: str) -> str:
    return f"The reporter ran {command} again, and it passed."


def what_was_done(text: str) -> str:
    """Returns the one line of finished notes that says what mended the error, without the advice to its reporter."""
    rest = _without_opening(text)
    said = (
        line.strip(" -") for line in rest.splitlines() if not line.startswith(("This is the same", "this is not a bug"))
    )
    return next(filter(None, said), "")


def gist_in(text: str, playbook: str = "") -> Gist:
    """Recovers the gist from notes that exist only as text: a release's, a person's, or a leader's in the ledger."""
    # An entry of the list goes on in indented lines.
    first, *rest = re.split(r"\n(?=\S)", _without_opening(text[:50_000]).rstrip())
    rest = [each for each in rest if not each.startswith((SAME_ERROR, _KNOWN_ANSWER))]
    remedy = next((each for each in rest if each.startswith(NEXT)), "")
    own = [
        each[2:] for each in rest if playbook and not remedy and each.startswith((f"- {playbook} ", f"- {playbook}:"))
    ]
    said, _, output = own[-1].partition("\n    ") if own and first.strip() else ("", "", "")
    decisive = Item(said, output.replace("\n    ", "\n")) if said else None
    return Notes(None, first.strip(), remedy=remedy, decisive=decisive, done=rest).gist


def without_known_answer(text: str, answer: str | None) -> str:
    """Removes from finished notes a known answer that the reader has been shown already."""
    if not answer:
        return text
    # By its id and repo alone, since it may have been marked as regressed meanwhile.
    start = f"{_KNOWN_ANSWER}{answer.partition(' (')[0]} ("
    return "\n".join(line for line in text.split("\n") if not line.startswith(start))


def without_retry_caveat(text: str) -> str:
    """Removes from finished notes the sentence that the call was not retried, for a reporter that has retried it."""
    return re.sub(rf"[ \n]{re.escape(NOT_RETRIED)}", "", text)


def _without_opening(text: str) -> str:
    openings = "|".join(re.escape(each).replace(r"\{server\}", r"\S+") for each in reversed(_OPENINGS.values()))
    return re.sub(rf"\A\s*(?:{openings.replace(re.escape('{cause}'), '')})", "", text)


def _in_short(item: Item) -> str:
    """Returns how the attempt ended, then what the fixer said, or else the next line, and the error that it printed."""
    first, *rest = (line.strip() for line in item.text.splitlines() or [""])
    said = [line for line in rest if line.startswith("It said: ")]
    rest = [line for line in rest if not line.startswith("Cost: ")]
    printed = headline(item.output, from_end=True)
    parts = [first, *(said or rest[:1]), printed and f"It printed: {printed}"]
    return " ".join(part if part.endswith((".", "!", "?")) else f"{part}." for part in parts if part)


def _listed(item: Item) -> str:
    return lines(f"- {item.text}", indent(item.output, "    "))


def working(doing: str = "") -> Notes:
    return Notes(NextStep.WAIT, f"resolverd is working on this. {doing}".rstrip())
