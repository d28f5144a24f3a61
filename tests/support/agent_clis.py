"""The real agent CLIs, aimed at the scripted model.

They are only ever started from the private install that `.ci/install-tools` makes, so that a test cannot reach the
developer's own copy, login or money.
"""

import functools
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from support import model_server
from support.world import PROJECT, need

TOOLS = PROJECT / ".tools"
KEY = "dummy-key"
# Install scripts are off, so the launchers that they would set up are passed over for the native binaries.
EXECUTABLES = {
    "claude": "@anthropic-ai/claude-code-*/claude",
    "codex": "@openai/codex-*/vendor/*/bin/codex",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "opencode": "opencode-*-*/bin/opencode",
}
MODELS = {"gemini": "gemini-2.5-flash", "opencode": "scripted/model"}


@functools.cache
def can_isolate():
    if not shutil.which("unshare"):
        return False
    return subprocess.run(["unshare", "-rn", "true"], capture_output=True, check=False).returncode == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def settings_for(name, url):
    """Returns the variables, and the files under HOME, that send one CLI to the server."""
    if name == "claude":
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url} | quiet, {}
    if name == "codex":
        config = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
"""
        return {"CODEX_API_KEY": KEY}, {".codex/config.toml": config}
    if name == "gemini":
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}, {".gemini/settings.json": json.dumps(settings)}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"model": {"cost": {"input": 1, "output": 5}}},
    }
    quiet = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
    return {"OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"scripted": provider}})} | quiet, {}


class AgentCli:
    """One CLI. Add `env` to a cleared environment with this HOME, and put `prefix` before the command."""

    def __init__(self, name, home, tools=TOOLS):
        # By length, to prefer a platform's usual build to its musl and baseline ones.
        found = sorted((tools / "node_modules").glob(EXECUTABLES[name]), key=lambda path: len(str(path)))
        need(found, f"{name} in {tools.name}: run .ci/install-tools")
        self.name, self.executable, self.model = name, str(found[0].resolve()), MODELS.get(name)

        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env, files = settings_for(name, self.url)
        for path, content in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(content)

        self._script, self._record = home / f"{name}-script.json", home / f"{name}-requests.jsonl"
        self.script()
        server = [sys.executable, str(Path(model_server.__file__).resolve())]
        if can_isolate():
            server = ["unshare", "-rn", *server, "--raise-loopback"]
        self.prefix = [*server, str(port), str(self._script), str(self._record)]

    def script(self, *steps):
        """Sets the model's steps, from `model_server`. Those after the first `say` are for a resumed round."""
        self._script.write_text(json.dumps(steps))

    def requests(self, part="body"):
        """That part of each request so far: its path, authorization or body."""
        lines = self._record.read_text().splitlines() if self._record.exists() else []
        return [json.loads(line)[part] for line in lines]

    def was_sent(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.requests())
