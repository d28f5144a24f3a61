"""Follows an agent's output as it comes, and says when waiting longer is pointless."""

import json
import re
import time
from collections.abc import Callable

from resolverd.fixes.agents.base import MAX_DETAIL, Outage, Preset, Transcript, brief

# Only tool output makes a longer line, and nothing is learnt from that.
MAX_LINE_BYTES = 4 * 1024 * 1024
PATIENCE_SECONDS = 10
MAX_SIGNALS = 3
EXIT_GRACE_SECONDS = 5

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

# Whole phrases from the providers and their CLIs. A bare "401" or "rate limit" could be about the bug being fixed.
_PHRASES = {
    "quota": r"credit balance is too low|hit your (?:usage |session |weekly )?limit|usage limit reached"
    r"|insufficient_quota|exceeded your current quota|quota exceeded\. check your plan|exhausted your daily quota",
    "login": r"please run /login|invalid api key|invalid x-api-key|incorrect api key provided|api key not valid"
    r"|provided api key is invalid|oauth token has expired|please set an auth method|unexpected status 401"
    r"|authentication required\. please run|litellm\.authenticationerror|access token could not be refreshed",
    "rate limit": r"request rejected \(429\)|last status: 429|rate_limit_error|rate limit reached for"
    r"|litellm\.ratelimiterror",
}
_STATUSES = {401: "login", 402: "quota", 429: "rate limit", 529: "rate limit"}


def outage_in(text: str) -> Outage | None:
    """The login, quota or rate-limit failure that an error message names, if it does so in well-known words."""
    for kind, phrases in _PHRASES.items():
        if found := re.search(phrases, text, re.IGNORECASE):
            start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - MAX_DETAIL // 2)
            return Outage(kind, brief(text[start:].partition("\n")[0]), certain=kind != "rate limit")
    return None


def api_outage(status: object, message: str) -> Outage | None:
    """For what a CLI itself calls a failed model request. The words come first: a spent quota is often a 429 too."""
    if outage := outage_in(message):
        return outage
    if kind := _STATUSES.get(status) if isinstance(status, int) else None:
        return Outage(kind, brief(f"HTTP {status} {message}"), certain=kind != "rate limit")
    return None


class OutputReader:
    """For one run of the CLI. The transcript may carry on from an earlier one."""

    def __init__(self, preset: Preset, transcript: Transcript, clock: Callable[[], float] = time.monotonic) -> None:
        self.preset, self.transcript, self._clock = preset, transcript, clock
        self._line = bytearray()
        self._overlong = False
        self._last_text = ""
        self._signals = 0
        self._blocked_at = 0.0
        self._finished_at: float | None = None
        self._gave_up = False

    def feed(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            self._extend(piece)
            self._end_line()
        self._extend(rest)

    def must_stop(self) -> bool:
        now, outage = self._clock(), self.transcript.outage
        if outage and (outage.certain or self._signals >= MAX_SIGNALS or now - self._blocked_at >= PATIENCE_SECONDS):
            self._gave_up = True
            return True
        return self._finished_at is not None and now - self._finished_at >= EXIT_GRACE_SECONDS

    def close(self, exit_code: int | None) -> None:
        """The code is None if the CLI was stopped."""
        self._end_line()
        transcript = self.transcript
        if transcript.outage and not (transcript.outage.certain or transcript.error or self._gave_up):
            # A retry was merely under way when the run ended for some other reason, such as a timeout.
            transcript.outage = None
        if not exit_code:
            return
        if not transcript.finished and not transcript.error:
            # A CLI that cannot start, for a bad option or an unknown session, says so in plain text only.
            transcript.error = brief(self._last_text)
        if not transcript.outage and (kind := self.preset.outage_codes.get(exit_code)):
            transcript.outage = Outage(kind, transcript.error or f"exit code {exit_code}")

    def _extend(self, piece: bytes) -> None:
        if self._overlong or len(self._line) + len(piece) > MAX_LINE_BYTES:
            self._overlong = True
            self._line.clear()
        else:
            self._line += piece

    def _end_line(self) -> None:
        line, overlong = self._line.decode(errors="replace").strip(), self._overlong
        self._line.clear()
        self._overlong = False
        before = self.transcript.outage
        if overlong:
            # Whatever it held, the agent is at work.
            if before and not before.certain:
                self.transcript.outage = None
        elif line:
            self._read(line)

        if self.transcript.outage is None:
            self._signals = 0
        elif self.transcript.outage is not before:
            if not self._signals:
                self._blocked_at = self._clock()
            self._signals += 1
        if not self.transcript.finished:
            self._finished_at = None
        elif self._finished_at is None:
            self._finished_at = self._clock()

    def _read(self, line: str) -> None:
        try:
            event = json.loads(line) if line.startswith("{") else None
        except (ValueError, RecursionError):
            event = None
        if isinstance(event, dict):
            self.preset.read_event(self.transcript, event)
        # An event that was cut short may quote anything.
        elif not line.startswith('{"'):
            self._last_text = _COLOUR.sub("", line)
            self.preset.read_text(self.transcript, self._last_text)
