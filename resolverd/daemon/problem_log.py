"""What could not be read or written. Each is logged once, however often we meet it."""

from resolverd import log

_REMEMBERED = 10_000


class ProblemLog:
    def __init__(self) -> None:
        self._by_subject: dict[str, str] = {}

    def report(self, subject: object, message: str) -> None:
        if message not in self._by_subject.values():
            log.error("problem", error=message)
        if len(self._by_subject) >= _REMEMBERED:
            self._by_subject.clear()
        self._by_subject[str(subject)] = message

    def clear(self, subject: object) -> None:
        """It works again, so a relapse is news."""
        self._by_subject.pop(str(subject), None)

    def is_about(self, digest: str) -> bool:
        return any(subject.endswith(digest) for subject in self._by_subject)

    def messages(self) -> list[str]:
        return list(dict.fromkeys(self._by_subject.values()))
