"""What the hook and the agent may spend: the day's runs and money, and the pauses after a login or quota failure."""

from dataclasses import dataclass

from resolverd.state.ledger.database import Database
from resolverd.util.times import DAY, format_span

_FIRST_PAUSE = 60
_LONGEST_PAUSE = 3600


@dataclass(frozen=True, kw_only=True, slots=True)
class Allowance:
    # "hook" or "agent". Caps count over all repos, and over the last 24 hours, so that a night is one day.
    kind: str
    # Changes with the fixer's config and credentials, which ends its pause.
    identity: str
    runs: int
    usd: float | None


def pause_seconds(failures: int) -> float:
    return min(_FIRST_PAUSE << min(failures - 1, 10), _LONGEST_PAUSE)


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a fixer cannot run now. As text it includes the remedy."""

    cause: str
    # For a pause: how long that lasts.
    seconds_left: float = 0

    def __str__(self) -> str:
        again = f". It is tried again in {format_span(self.seconds_left)}, or on `resolverd resume`"
        return self.cause + again if self.seconds_left else self.cause


class Budget:
    def __init__(self, database: Database) -> None:
        self._database = database

    def obstacle(self, allowance: Allowance, now: float) -> Obstacle | None:
        # Read first, because a damaged ledger is only found to be lost when it is read.
        runs, usd = self.spent(allowance.kind, now)
        if allowance.kind == "agent" and self._database.was_lost():
            return Obstacle(
                "the ledger was lost, and the day's spend with it; run `resolverd resume` to allow paid runs again"
            )
        for until, why in self._database.read("SELECT until, why FROM pauses WHERE fixer = ?", (allowance.identity,)):
            if now < until <= now + _LONGEST_PAUSE:
                return Obstacle(why, until - now)
        if runs >= allowance.runs:
            return Obstacle(f"it has used its {allowance.runs} runs for the day; wait, or raise max_runs_per_day")
        if allowance.usd is not None and usd >= allowance.usd:
            return Obstacle(
                f"it has spent ${usd:.2f} of its ${allowance.usd:.2f} for the day; wait, or raise max_usd_per_day"
            )
        return None

    def spent(self, kind: str, now: float) -> tuple[int, float]:
        sql = "SELECT count(*), total(usd) FROM runs WHERE kind = ? AND started_at > ?"
        runs, usd = next(iter(self._database.read(sql, (kind, now - DAY))), (0, 0))
        return runs, usd

    def runs(self, since: float = 0) -> list[tuple[str, str, float | None]]:
        """Returns the report key, fixer kind and cost of each run."""
        return self._database.read("SELECT key, kind, usd FROM runs WHERE started_at > ? ORDER BY id", (since,))

    def start_run(self, allowance: Allowance, key: str, now: float) -> int | None:
        """Counts the run before it is launched, in one statement so that two daemons cannot both take the last."""
        return self._database.insert(
            """INSERT INTO runs (kind, key, started_at) SELECT ?, ?, ?
            WHERE (SELECT count(*) FROM runs WHERE kind = ? AND started_at > ?) < ?""",
            (allowance.kind, key, now, allowance.kind, now - DAY, allowance.runs),
            durable=True,
        )

    def count_run(self, kind: str, key: str, now: float) -> None:
        """Counts a run that has been made already."""
        self._database.execute("INSERT INTO runs (kind, key, started_at) VALUES (?, ?, ?)", (kind, key, now))

    def record_cost(self, run: int, usd: float) -> None:
        self._database.execute("UPDATE runs SET usd = ? WHERE id = ?", (usd, run))

    def refund(self, run: int) -> None:
        """Uncounts a run that did no work, so that a night of failed logins does not use up the morning's runs."""
        self._database.execute("DELETE FROM runs WHERE id = ? AND coalesce(usd, 0) = 0", (run,))

    def pause(self, allowance: Allowance, why: str, now: float) -> bool:
        """Pauses the fixer, for longer after each failure. Returns True for the first failure in a row."""
        known = self._database.read("SELECT failures, until FROM pauses WHERE fixer = ?", (allowance.identity,))
        failures, until = known[0] if known else (0, 0)
        if not now < until <= now + _LONGEST_PAUSE:  # Otherwise a concurrent run has just paused it.
            self._database.execute(
                "INSERT OR REPLACE INTO pauses (fixer, failures, until, why) VALUES (?, ?, ?, ?)",
                (allowance.identity, failures + 1, now + pause_seconds(failures + 1), why),
            )
        return not known

    def mark_working(self, allowance: Allowance) -> None:
        self._database.execute("DELETE FROM pauses WHERE fixer = ?", (allowance.identity,))

    def end_pauses(self) -> None:
        self._database.execute_if_exists("DELETE FROM pauses")

    def resume(self) -> None:
        self.end_pauses()
        self._database.accept_loss()
