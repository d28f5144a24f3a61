"""Where each coding agent keeps its hooks, and which of its events we listen to."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

# Twice as long as the hook ever waits.
TIMEOUT_SECONDS = 60


@dataclass(frozen=True, kw_only=True, eq=False)
class Agent:
    name: str
    # The user's file is `user_file` in the folder that `variable` names, else in `home_folder` under the home folder.
    variable: str = ""
    home_folder: str = ""
    user_file: str
    project_file: str
    # In a linked worktree it reads the main checkout's file.
    reads_main_checkout: bool = False
    # Its file is a script that is all ours, and the fields below do not apply.
    takes_plugin: bool = False
    # Each event, with the matcher for its tools.
    events: Mapping[str, str | None] = field(default_factory=dict)
    # What a hook has besides its command.
    hook_fields: Mapping[str, object] = field(default_factory=lambda: {"type": "command", "timeout": TIMEOUT_SECONDS})
    # Whether an event lists groups, each with a matcher and hooks. Otherwise it lists hooks, each with a matcher.
    grouped: bool = True
    # What the file must have besides its hooks.
    required: Mapping[str, object] = field(default_factory=dict)
    # It drops a tool's output when a hook fails, as ours would wherever resolverd is not installed.
    needs_success: bool = False
    reads_comments: bool = False
    reads_bom: bool = True

    @property
    def user_folder(self) -> Path:
        return Path(os.path.abspath(os.environ.get(self.variable) or Path.home() / self.home_folder))


_ALL = (
    Agent(
        name="claude",
        variable="CLAUDE_CONFIG_DIR",
        home_folder=".claude",
        user_file="settings.json",
        project_file=".claude/settings.json",
        events={"PostToolUseFailure": "Bash|mcp__.*", "PostToolUse": "Bash"},
    ),
    Agent(
        name="codex",
        variable="CODEX_HOME",
        home_folder=".codex",
        user_file="hooks.json",
        project_file=".codex/hooks.json",
        reads_main_checkout=True,
        events={"PostToolUse": "Bash|mcp__.*", "Stop": None},
        reads_bom=False,
    ),
    Agent(
        name="gemini",
        variable="GEMINI_CLI_HOME",
        user_file=".gemini/settings.json",
        project_file=".gemini/settings.json",
        events={"AfterTool": "run_shell_command|mcp_.*"},
        hook_fields={"type": "command", "timeout": TIMEOUT_SECONDS * 1000},
        needs_success=True,
        reads_comments=True,
        reads_bom=False,
    ),
    Agent(
        name="opencode",
        variable="XDG_CONFIG_HOME",
        home_folder=".config",
        user_file="opencode/plugins/resolverd.js",
        project_file=".opencode/plugins/resolverd.js",
        takes_plugin=True,
    ),
    Agent(
        name="cursor",
        user_file=".cursor/hooks.json",
        project_file=".cursor/hooks.json",
        events={"postToolUse": "Shell|MCP:.*", "postToolUseFailure": "Shell|MCP:.*"},
        hook_fields={"timeout": TIMEOUT_SECONDS},
        grouped=False,
        required={"version": 1},
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}
