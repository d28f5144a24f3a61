"""A report's notes in parts, and the one place where they become the text that a reporter prints."""

import functools
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from textwrap import indent

from resolverd.redact import redact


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
_KNOWN_ANSWER = "Known answer: "


@dataclass(frozen=True, slots=True)
class Item:
    """One entry in the list of what was tried, with the output that shows it."""

    text: str
    output: str = ""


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


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def retry_passed(command: str) -> str:
    return f"The reporter ran {command} again, and it passed."


def what_was_done(text: str) -> str:
    """Returns the one line of finished notes that says what mended the error, without the advice to its reporter."""
    openings = "|".join(re.escape(each).replace(r"\{server\}", r"\S+") for each in reversed(_OPENINGS.values()))
    rest = re.sub(rf"\A\s*(?:{openings.replace(re.escape('{cause}'), '')})", "", text)
    said = (
        line.strip(" -") for line in rest.splitlines() if not line.startswith(("This is the same", "this is not a bug"))
    )
    return next(filter(None, said), "")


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


def _listed(item: Item) -> str:
    return lines(f"- {item.text}", indent(item.output, "    "))
