"""Known answers: earlier resolutions of the same error or a similar one, in any repo."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resolverd.redact import redact
from resolverd.reports.fingerprint import normalised
from resolverd.state.ledger.database import Database
from resolverd.state.ledger.history import History, HistoryEntry

# Ranking costs time for each entry that has a word, so only words rarer than this are searched for.
_MOST_RANKED = 1500
_CANDIDATES = 40
_CLOSE = 0.55
# A report's affected files, and its affected modules.
Affected = Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Answer:
    entry: HistoryEntry
    # "same error", "close wording" or "same files and modules".
    likeness: str
    score: float

    @property
    def label(self) -> str:
        proof = {None: "by hand, unproven", "none": "unverified"}.get(self.entry.proof, f"proof: {self.entry.proof}")
        label = "not a bug" if self.entry.reason else proof
        return f"{label}; REGRESSED, the error came back" if self.entry.regressed_by else label


class Answers:
    def __init__(self, database: Database) -> None:
        self._database, self._history = database, History(database)

    def find(self, text: str, places: Affected = ((), ()), *, limit: int, besides: str | None = None) -> list[Answer]:
        message = normalised(redact(text[:20_000]))[:1000]
        words = _words(message)
        found = {each.key: _compare(message, words, places, each) for each in self._candidates("message", words)}
        # A search by text alone has no affected files, so it uses those of an exact match.
        if not any(places) and (same := [each for each in found.values() if each and each.likeness == "same error"]):
            places = json.loads(same[0].entry.places)
        for entry in self._candidates("places", _words(" ".join(places[0]))) if all(places) else ():
            found[entry.key] = found.get(entry.key) or _compare(message, words, places, entry)
        answers = [each for key, each in found.items() if each and key != besides]
        answers.sort(key=lambda each: (-each.score, bool(each.entry.regressed_by), -(each.entry.finished_at or 0)))
        return answers[:limit]

    def with_key(self, key: str) -> list[Answer]:
        """Returns the answer of the report with that key, whole or short, if its outcome is one."""
        where = "?1 IN (key, substr(key, 1, 8)) AND (status = 'resolved' OR reason = 'not-a-bug')"
        entries = self._history.select(where, key) if re.fullmatch("[0-9a-f]{8,}", key) else []
        return [Answer(entry, "same error", 1) for entry in entries]

    def newest(self, limit: int) -> list[HistoryEntry]:
        return self._history.select("id IN (SELECT rowid FROM answers ORDER BY rowid DESC LIMIT ?)", limit)

    def _candidates(self, column: str, words: Collection[str]) -> list[HistoryEntry]:
        phrases = [f'{column}: "{word}"' for word in sorted(words, key=lambda word: (-len(word), word))[:24]]
        counted = sorted((count, phrase) for phrase in phrases if (count := self._count(phrase)))
        rare, total = [], 0
        for count, phrase in counted:
            if (total := total + count) <= _MOST_RANKED:
                rare.append(phrase)
        # Also the newest entries that have all the words, because an error may have no rare word.
        queries = [(" AND ".join(phrase for _, phrase in counted[:6]), "rowid DESC"), (" OR ".join(rare), "rank")]
        where = "id IN (SELECT rowid FROM answers WHERE answers MATCH ? ORDER BY {} LIMIT ?)"
        return [
            entry
            for query, order in queries
            if query
            for entry in self._history.select(where.format(order), query, _CANDIDATES)
        ]

    def _count(self, phrase: str) -> int:
        """Returns how many entries have the phrase, counting no further than is of use."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM answers WHERE answers MATCH ? LIMIT ?)"
        return self._database.count(sql, (phrase, _MOST_RANKED + 1))


def bears_on(answer: Answer, text: str) -> bool:
    """Whether it is the same error, or one in close wording about the same things: not another module, say."""
    if answer.likeness == "same files and modules":
        return False
    ours, theirs = (_subjects(normalised(redact(each[:1000]))) for each in (text, answer.entry.message))
    return answer.likeness == "same error" or ours <= theirs or theirs <= ours


def _subjects(message: str) -> set[str]:
    """The words that name something: those in quotes, those that look like code, and one that is called missing."""
    found = re.findall(
        r"""['"`]([^'"`]{1,200})['"`]|\b(\w+[_./]\w[\w./]*|[a-z]+[A-Z]\w*)|(\S+): (?:command )?not found|named (\w+)""",
        message,
    )
    return {"".join(each) for each in found}


def _compare(message: str, words: set[str], places: Affected, entry: HistoryEntry) -> Answer | None:
    # An earlier release stored it with less scrubbed.
    stored = normalised(redact(entry.message))
    if stored == message:
        return Answer(entry, "same error", 1)
    other = _words(stored)
    shared = len(words & other)
    closeness = 2 * shared / max(len(words) + len(other), 1)
    # A few words typed to search for are a match when all are there, however long the message.
    if closeness >= _CLOSE or (words and shared == len(words)):
        return Answer(entry, "close wording", min(closeness, 0.99))
    if all(_overlap(wanted, stored) for wanted, stored in zip(places, json.loads(entry.places), strict=True)):
        return Answer(entry, "same files and modules", closeness / 2)
    return None


def _overlap(wanted: Sequence[str], stored: Sequence[str]) -> bool:
    return bool(wanted) and 2 * len(set(wanted) & set(stored)) > max(len(set(wanted)), len(set(stored)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", re.sub(r"<\w+>", " ", text).lower()))
