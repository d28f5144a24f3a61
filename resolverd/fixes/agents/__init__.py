"""The agent CLIs that resolverd knows how to start and read."""

from resolverd.fixes.agents import claude, codex, cursor, gemini, opencode
from resolverd.fixes.agents.base import Preset

PRESETS: dict[str, Preset] = {
    "claude": claude.PRESET,
    "codex": codex.PRESET,
    "cursor": cursor.PRESET,
    "gemini": gemini.PRESET,
    "opencode": opencode.PRESET,
}
