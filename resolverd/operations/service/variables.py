"""Which of this shell's variables a service needs, and where each is kept for it."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from resolverd.config.file import Config
from resolverd.config.settings import CLOUD, Settings
from resolverd.fixes.agents.fixer import variable_names
from resolverd.util.process.environment import CERTIFICATES, LOCALE, PROXIES, TOOL_HOMES

SSH_AGENT = "SSH_AUTH_SOCK"
_FOR_THE_UNIT = (
    *("XDG_*_HOME", *LOCALE, *CERTIFICATES, *TOOL_HOMES),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GH_CONFIG_DIR"),
)
_FOR_ORIGIN = ("GIT_SSH", "GIT_SSH_COMMAND")
# The manager sets these itself, or they name something of this login, which would be stale at the next.
_OF_THE_LOGIN = (
    *("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "XDG_*", "PWD", "OLDPWD", "SHLVL", "_"),
    *(SSH_AGENT, "DBUS_SESSION_BUS_ADDRESS"),
)
# With a session token, these expire within hours, and would then hide the profile that could renew them.
_AWS_SESSION = ("AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
# OpenSSH, launchd and VS Code give the agent's socket a new name at each login. Other agents keep theirs.
_SOCKET_OF_ONE_LOGIN = re.compile(r"/ssh-\w+/agent\.|/\.ssh/agent/|/com\.apple\.launchd\.|/vscode-ssh-auth")


def for_unit() -> dict[str, str]:
    """What is no secret. Each install writes these afresh, and they bind only the service."""
    # A relative entry would mean a folder of whichever repo a command runs in.
    path = dict.fromkeys(filter(os.path.isabs, os.environ.get("PATH", os.defpath).split(os.pathsep)))
    lasting_agent = () if _SOCKET_OF_ONE_LOGIN.search(os.environ.get(SSH_AGENT, "")) else (SSH_AGENT,)
    return {"PATH": os.pathsep.join(path), **_from_shell((*_FOR_THE_UNIT, *lasting_agent))}


def for_env_file(config: Config) -> dict[str, str]:
    """What may hold a secret, as a proxy's address can."""
    for_origin = _FOR_ORIGIN if any(map(uses_origin, (config, *config.repos))) else ()
    expiring = _AWS_SESSION if os.environ.get("AWS_SESSION_TOKEN") else ()
    wanted = _from_shell((*PROXIES, *for_origin, *variable_names(config)))
    left_out = _from_shell(("PATH", *_FOR_THE_UNIT, *_OF_THE_LOGIN, *expiring))
    return {name: value for name, value in wanted.items() if name not in left_out}


def uses_origin(settings: Settings) -> bool:
    return settings.land == "pr" or (settings.agent is not None and settings.agent.preset == CLOUD)


def _from_shell(patterns: Iterable[str]) -> dict[str, str]:
    return {
        name: value
        for pattern in patterns
        for name, value in sorted(os.environ.items())
        if value and name.isidentifier() and fnmatchcase(name, pattern)
    }
