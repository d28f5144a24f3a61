"""Logs each failure to read or write once, however often it recurs, and keeps those that still stand."""

from resolverd import log

_MAX_SUBJECTS = 10_000


class ProblemLog:
    def __init__(self) -> None:
        self._by_subject: dict[str, str] = {}

    def report(self, subject: object, message: str) -> None:
        if message not in self._by_subject.values():
            log.error("problem", error=message)
        if len(self._by_subject) >= _MAX_SUBJECTS:
            self._by_subject.clear()
        self._by_subject[str(subject)] = message

    def clear(self, subject: object) -> None:
        """Notes that the subject works again, so that its next failure is logged."""
        self._by_subject.pop(str(subject), None)

    def is_about(self, digest: str) -> bool:
        return any(subject.endswith(digest) for subject in self._by_subject)

    def messages(self) -> list[str]:
        return list(dict.fromkeys(self._by_subject.values()))
