"""What an address asks of the queue, and the part of the queue that answers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from starlette.datastructures import ImmutableMultiDict

from resolverd.operations.error_rows import ErrorRow, Section
from resolverd.operations.row_filter import RowFilter

FILTERS = ("repo", "severity", "reason", "playbook")
_TITLES = {
    Section.NEEDS_YOU: "Needs you",
    Section.RUNNING: "Running",
    Section.WAITING: "Waiting",
    Section.RESOLVED: "Resolved",
    Section.CLOSED: "Closed",
}
# Rows of a section: on its own page, and among the other sections.
_PAGE_SIZE, _NEEDS_YOU_SIZE, _PREVIEW_SIZE = 100, 40, 12


@dataclass(frozen=True, slots=True)
class ShownSection:
    name: Section
    title: str
    # Of all that match, and not only of `errors`.
    total: int
    reports: int
    errors: Sequence[ErrorRow]
    page: int
    has_more: bool


@dataclass(frozen=True, slots=True)
class QueueQuery:
    search: str
    # By each of FILTERS, the values of which one must fit.
    chosen: Mapping[str, Sequence[str]]
    # The one section to show, a page at a time.
    only: Section | None
    page: int

    @classmethod
    def of(cls, given: ImmutableMultiDict[str, str]) -> Self:
        number = given.get("page", "")[:6]
        return cls(
            search=given.get("q", "").strip(),
            chosen={name: list(filter(None, given.getlist(name))) for name in FILTERS},
            only=next((each for each in Section if each == given.get("show")), None),
            page=max(int(number), 1) if number.isdecimal() else 1,
        )

    @property
    def filters(self) -> list[tuple[str, str]]:
        """As an address has them."""
        chosen = [(name, value) for name, values in self.chosen.items() for value in values]
        return [("q", self.search), *chosen] if self.search else chosen

    def link(self, path: str = "/", **more: object) -> str:
        """Returns an address that keeps the filters."""
        query = urlencode([*self.filters, *((name, value) for name, value in more.items() if value)])
        return f"{path}?{query}" if query else path

    def matching(self, errors: Sequence[ErrorRow]) -> Sequence[ErrorRow]:
        """An error matches whole if one of its reports does, since a decision covers them all."""
        if not self.filters:
            return errors
        repo, severity, reason, playbook = (self.chosen[name] for name in FILTERS)
        wanted = RowFilter(repo, severity, reason, playbook, search=self.search)
        return [error for error in errors if any(map(wanted.matches, error.reports))]

    def sections(self, errors: Sequence[ErrorRow]) -> list[ShownSection]:
        matching = self.matching(errors)
        names = [self.only] if self.only else list(Section)
        shown = (self._section(name, [error for error in matching if error.section is name]) for name in names)
        return [each for each in shown if each.total or self.only]

    def _section(self, name: Section, errors: Sequence[ErrorRow]) -> ShownSection:
        size = _PAGE_SIZE if self.only else _NEEDS_YOU_SIZE if name is Section.NEEDS_YOU else _PREVIEW_SIZE
        # Decisions may have emptied the page that was asked for.
        page = min(self.page, max(len(errors) - 1, 0) // size + 1) if self.only else 1
        shown, has_more = errors[(page - 1) * size : page * size], len(errors) > page * size
        return ShownSection(name, _TITLES[name], len(errors), count_reports(errors), shown, page, has_more)


def count_reports(errors: Sequence[ErrorRow]) -> int:
    return sum(len(error.reports) for error in errors)
