"""Whether the user has approved a hook in Codex, which skips any other without a word. It is only ever read."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from resolverd.fixes.agents.reader import dig
from resolverd.operations.connect.settings import Hook

_DEFAULTS = {"timeout": 600, "async": False}
_HASHED = ("type", "command", "timeout", "async", "statusMessage")


def is_approved(config: dict[str, Any], file: Path, hook: Hook) -> bool:
    """`config` is the user's config.toml, which also holds the approvals of a repo's hooks."""
    event = re.sub(r"(?<=.)(?=[A-Z])", "_", hook.event).lower()
    _, _, group, _, place = hook.route
    # Codex follows the links in CODEX_HOME, but not those in its default.
    names = (file, Path(os.path.realpath(file.parent), file.name))
    states = [dig(config, "hooks", "state", f"{name}:{event}:{group}:{place}") for name in names]
    return any(dig(each, "trusted_hash") == _hash(event, hook) and dig(each, "enabled") is not False for each in states)


def _hash(event: str, hook: Hook) -> str:
    fields = _DEFAULTS | {key: hook.fields[key] for key in _HASHED if key in hook.fields}
    identity = {"event_name": event, "hooks": [fields], **({"matcher": hook.matcher} if hook.matcher else {})}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
