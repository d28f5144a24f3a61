"""The values of `agent.preset`. Each but the cloud's names a module in fixes/agents that defines `PRESET`."""

from typing import Literal, get_args

PresetName = Literal["claude", "codex", "cursor", "cursor-cloud", "gemini", "opencode"]
PRESET_NAMES: tuple[str, ...] = get_args(PresetName)
