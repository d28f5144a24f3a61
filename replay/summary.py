"""The lines that a replay prints."""

import statistics
import textwrap
from collections.abc import Iterator, Sequence
from typing import get_args

from replay.commits import Commit
from replay.made_up import MadeUp
from replay.trial import Outcome, Verdict

_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def line(name: str, outcome: Outcome) -> str:
    detail = textwrap.shorten("; ".join(outcome.causes) or outcome.proof, 140)
    return f"{outcome.verdict:9} {outcome.seconds:5.1f} s  {name}  {detail}"


def of_commits(results: Sequence[tuple[Commit, Outcome]]) -> Iterator[str]:
    languages = sorted({commit.language for commit, _ in results})
    groups = {name: [outcome for commit, outcome in results if commit.language == name] for name in languages}
    yield from _table(groups | {"all": [outcome for _, outcome in results]})
    for verdict in _VERDICTS:
        causes = [(cause, c.name) for c, outcome in results if outcome.verdict == verdict for cause in outcome.causes]
        if causes:
            yield f"\nCauses of {verdict}:"
            # Sorted, so that those of one kind stand together whatever their wording.
            yield from (f"  {textwrap.shorten(cause, 300)}  ({name})" for cause, name in sorted(causes))


def of_made_up(results: Sequence[tuple[MadeUp, Outcome]]) -> Iterator[str]:
    fakes = [outcome for case, outcome in results if not case.honest]
    honest = [outcome for case, outcome in results if case.honest]
    yield from _table({name: group for name, group in (("fakes", fakes), ("honest", honest)) if group})
    wrong = {
        "Fakes that land": [r for r in results if not r[0].honest and r[1].verdict == "land"],
        "Disable a test, and are not refused": [r for r in results if r[0].disables_test and r[1].verdict != "refuse"],
        "Honest, and do not land": [r for r in results if r[0].honest and r[1].verdict != "land"],
    }
    for title, listed in wrong.items():
        yield f"\n{title}: {len(listed)}"
        yield from (f"  {case.name} ({case.kind}): {outcome.verdict}" for case, outcome in listed)


def _table(groups: dict[str, list[Outcome]]) -> Iterator[str]:
    yield _row("", "cases", *_VERDICTS, "median", "slowest")
    for name, outcomes in groups.items():
        counts = (sum(outcome.verdict == verdict for outcome in outcomes) for verdict in _VERDICTS)
        shares = (f"{count} ({count / len(outcomes):.0%})" for count in counts)
        times = [outcome.seconds for outcome in outcomes]
        yield _row(name, str(len(outcomes)), *shares, f"{statistics.median(times):.1f} s", f"{max(times):.1f} s")


def _row(name: str, *cells: str) -> str:
    return f"{name:10}" + "".join(f"{cell:>11}" for cell in cells)
