"""The files in systemd/ and launchd/, filled in for this machine."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.file import Config
from resolverd.config.playbook_loader import packaged
from resolverd.errors import UsageError
from resolverd.operations.service.variables import for_unit

DAEMON_UNIT, ONCE_UNIT, TIMER_UNIT = "resolverd.service", "resolverd-once.service", "resolverd-once.timer"
PLIST = "resolverd.plist"


@dataclass(frozen=True)
class Invocation:
    """The command and variables that start this very resolverd from an empty environment."""

    program: Sequence[str]
    options: Sequence[str]
    variables: Mapping[str, str]

    @classmethod
    def of_this_process(cls, config: Config) -> "Invocation":
        # A symlink is not resolved: pipx and Homebrew keep the link, and move its target.
        script = os.path.abspath(sys.argv[0])
        program = [script] if os.path.basename(script) == "resolverd" else [sys.executable, "-Pm", "resolverd"]
        options = ["--config", str(config.file)] if config.file.exists() else []
        invocation = cls(program, options, for_unit())
        for text in (*program, *options, *invocation.variables.values()):
            if re.search(r"[\x00-\x1f]", text):
                raise UsageError(f"{text!r}: a service cannot use a path with a control character; rename it")
        return invocation

    def argv(self, *words: str) -> list[str]:
        return [*self.program, *words, *self.options]


@dataclass(frozen=True)
class Unit:
    """What a unit or a plist says."""

    argv: Sequence[str]
    variables: Mapping[str, str]
    # All the rest, which does not depend on the machine.
    settings: Mapping[str, object]


def systemd_units(invocation: Invocation, *, timer: bool) -> dict[str, str]:
    unit, command = (ONCE_UNIT, "once") if timer else (DAEMON_UNIT, "run")
    argv = invocation.argv(command)
    if re.search(r"""["'\\$]""", argv[0]):  # systemd refuses these in the program's own path.
        argv = ["/usr/bin/env", *argv]
    # systemd may have other values for these than the shell, and the service would then have a state of its own.
    folders = {"XDG_CONFIG_HOME": f"{Path.home()}/.config", "XDG_STATE_HOME": f"{Path.home()}/.local/state"}
    variables = {**folders, **invocation.variables}
    lines = {
        "ExecStart": " ".join(_quoted(word).replace("$", "$$") for word in argv),
        "Environment": " ".join(_quoted(f"{name}={value}") for name, value in variables.items()),
    }
    source = packaged("systemd")
    text = re.sub(
        r"(?m)^(ExecStart|Environment)=.*", lambda key: f"{key[1]}={lines[key[1]]}", (source / unit).read_text()
    )
    return {unit: text} | ({TIMER_UNIT: (source / TIMER_UNIT).read_text()} if timer else {})


def read_systemd_unit(text: str) -> Unit:
    argv: list[str] = []
    variables: dict[str, str] = {}
    for key, line in re.findall(r"(?m)^(ExecStart|Environment)=(.*)", text):
        words = shlex.split(re.sub("%([%h])", lambda found: "%" if found[1] == "%" else str(Path.home()), line))
        if key == "ExecStart":
            argv = [word.replace("$$", "$") for word in words]
        else:
            variables |= (word.partition("=")[::2] for word in words)
    settings = dict(re.findall(r"(?m)^(?!ExecStart=|Environment=)(\w+)=(.*)", text))
    return Unit(argv[1:] if argv[:1] == ["/usr/bin/env"] else argv, variables, settings)


def launchd_plist(invocation: Invocation, *, timer: bool) -> str:
    agent = plistlib.loads((packaged("launchd") / PLIST).read_bytes())
    agent["ProgramArguments"] = invocation.argv("once" if timer else "run", "--quiet")
    agent["EnvironmentVariables"] |= invocation.variables
    agent["StandardErrorPath"] = str(Path.home() / "Library/Logs/resolverd.log")
    if timer:
        del agent["KeepAlive"]
        agent["StartInterval"] = 60
    return plistlib.dumps(agent, sort_keys=False).decode()


def read_launchd_plist(data: bytes) -> Unit:
    agent = plistlib.loads(data)
    return Unit(agent.pop("ProgramArguments", []), agent.pop("EnvironmentVariables", {}), agent)


def cron_line(invocation: Invocation) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in invocation.variables.items()]
    # To cron, a bare % is the end of the command.
    return "* * * * * " + " ".join([*variables, shlex.join(invocation.argv("once"))]).replace("%", "\\%") + "\n"


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", word))
