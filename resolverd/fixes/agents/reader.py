"""Reads an agent's output as it comes, and says when to stop the agent. Also the helpers that presets read it with."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import replace

from resolverd.fixes.agents.base import Outage, Preset, Transcript

# Only tool output makes a longer line, and nothing is learnt from that.
MAX_LINE_BYTES = 4 * 1024 * 1024
MAX_DETAIL = 300
# An outage that may pass ends the run once it has lasted this long, or has been seen this often.
RETRY_SECONDS = 10
MAX_RETRIES = 3
EXIT_GRACE_SECONDS = 5

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

# Whole phrases from the providers and their CLIs. A bare "401" or "rate limit" could be about the bug being fixed.
_PHRASES = {
    "quota": r"credit balance is too low|(?:hit|reached) your (?:\S+ ){0,4}(?:limit|shared budget)|usage limit reached"
    r"|(?:you.re|your org is) out of (?:extra )?usage|seat type doesn.t include|usage allocation has been disabled"
    r"|insufficient_quota|exceeded your current quota|quota exceeded\. check your plan|exhausted your daily quota",
    "login": r"please run /login|invalid api key|invalid x-api-key|incorrect api key provided|api key not valid"
    r"|provided api key is invalid|oauth token has expired|please set an auth method|unexpected status 401"
    r"|authentication required\. please run|litellm\.authenticationerror|access token could not be refreshed"
    r"|login keychain is locked|ineligibletiererror|oauth token (?:has been )?revoked",
    "rate limit": r"request rejected \(429\)|last status: 429|rate_limit_error|rate limit reached for"
    r"|litellm\.ratelimiterror",
}
_STATUSES = {401: "login", 402: "quota", 429: "rate limit", 529: "rate limit"}


def dig(value: object, *keys: str) -> object:
    """Returns the value under those nested keys, or None: any release of a CLI may change the shape of its events."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    # JSON can spell a lone surrogate, which could not be written to a file afterwards.
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def money_at(value: object, *keys: str) -> float | None:
    found = dig(value, *keys)
    if isinstance(found, bool) or not isinstance(found, int | float) or not 0 <= found < 1e9:
        return None
    return float(found)


def shorten(text: str) -> str:
    return " ".join(text.split())[:MAX_DETAIL]


def outage_in(text: str) -> Outage | None:
    """Returns the login, quota or rate-limit failure that an error message names in well-known words, if any."""
    for kind, phrases in _PHRASES.items():
        if found := re.search(phrases, text, re.IGNORECASE):
            start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - MAX_DETAIL // 2)
            return Outage(kind, shorten(text[start:].partition("\n")[0]), certain=kind != "rate limit")
    return None


def api_outage(status: object, message: str) -> Outage | None:
    """Returns the outage behind a failed model request. The message comes first: a spent quota is often a 429 too."""
    if outage := outage_in(message):
        return outage
    if kind := _STATUSES.get(status) if isinstance(status, int) else None:
        return Outage(kind, shorten(f"HTTP {status} {message}"), certain=kind != "rate limit")
    return None


def while_retrying(outage: Outage | None) -> Outage | None:
    """Returns the outage as one that may yet pass, since the CLI is trying again."""
    return replace(outage, certain=False) if outage else None


class OutputReader:
    """Feeds one run's output to a preset, line by line. The transcript may carry on from an earlier run."""

    def __init__(self, preset: Preset, transcript: Transcript, clock: Callable[[], float] = time.monotonic) -> None:
        self.preset, self.transcript, self._clock = preset, transcript, clock
        self._line = bytearray()
        self._overlong = False
        self._last_text = ""
        self._retries = 0
        self._outage_since = 0.0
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
        if outage and (outage.certain or self._retries >= MAX_RETRIES or now - self._outage_since >= RETRY_SECONDS):
            self._gave_up = True
            return True
        return self._finished_at is not None and now - self._finished_at >= EXIT_GRACE_SECONDS

    def close(self, exit_code: int | None) -> None:
        """Completes the transcript. `exit_code` is None if the CLI was stopped."""
        self._end_line()
        transcript = self.transcript
        if transcript.outage and not (transcript.outage.certain or transcript.error or self._gave_up):
            # A retry was merely under way when the run ended for some other reason, such as a timeout.
            transcript.outage = None
        if not exit_code:
            return
        if not transcript.finished and not transcript.error:
            # A CLI that cannot start, for a bad option or an unknown session, says so in plain text only.
            transcript.error = shorten(self._last_text)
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
            self._retries = 0
        elif self.transcript.outage is not before:
            if not self._retries:
                self._outage_since = self._clock()
            self._retries += 1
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
