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
        # A relative entry would mean a folder of whichever repo a command runs in.
        path = dict.fromkeys(filter(os.path.isabs, os.environ.get("PATH", os.defpath).split(os.pathsep)))
        # With other values for these, the service and the commands would each have a state of their own.
        folders = {name: os.environ[name] for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME") if os.environ.get(name)}
        options = ["--config", str(config.file)] if config.file.exists() else []
        invocation = cls(program, options, {"PATH": os.pathsep.join(path), **folders})
        for text in (*program, *options, *invocation.variables.values()):
            if re.search(r"[\x00-\x1f]", text):
                raise UsageError(f"{text!r}: a service cannot use a path with a control character; rename it")
        return invocation

    def argv(self, *words: str) -> list[str]:
        return [*self.program, *words, *self.options]


def systemd_units(invocation: Invocation, *, timer: bool) -> dict[str, str]:
    unit, command = (ONCE_UNIT, "once") if timer else (DAEMON_UNIT, "run")
    argv = invocation.argv(command)
    if re.search(r"""["'\\$]""", argv[0]):  # systemd refuses these in the program's own path.
        argv = ["/usr/bin/env", *argv]
    lines = {
        "ExecStart": " ".join(_quoted(word).replace("$", "$$") for word in argv),
        "Environment": " ".join(_quoted(f"{name}={value}") for name, value in invocation.variables.items()),
    }
    source = packaged("systemd")
    text = re.sub(
        r"(?m)^(ExecStart|Environment)=.*", lambda key: f"{key[1]}={lines[key[1]]}", (source / unit).read_text()
    )
    return {unit: text} | ({TIMER_UNIT: (source / TIMER_UNIT).read_text()} if timer else {})


def read_systemd_unit(text: str) -> tuple[list[str], str]:
    """Returns the unit's command and its PATH."""
    argv: list[str] = []
    variables: dict[str, str] = {}
    for key, line in re.findall(r"(?m)^(ExecStart|Environment)=(.*)", text):
        words = shlex.split(re.sub("%([%h])", lambda found: "%" if found[1] == "%" else str(Path.home()), line))
        if key == "ExecStart":
            argv = [word.replace("$$", "$") for word in words]
        else:
            variables |= (word.partition("=")[::2] for word in words)
    return argv[1:] if argv[:1] == ["/usr/bin/env"] else argv, variables.get("PATH", "")


def launchd_plist(invocation: Invocation, *, timer: bool) -> str:
    agent = plistlib.loads((packaged("launchd") / PLIST).read_bytes())
    agent["ProgramArguments"] = invocation.argv("once" if timer else "run", "--quiet")
    agent["EnvironmentVariables"] = dict(invocation.variables)
    agent["StandardErrorPath"] = str(Path.home() / "Library/Logs/resolverd.log")
    if timer:
        del agent["KeepAlive"]
        agent["StartInterval"] = 60
    return plistlib.dumps(agent, sort_keys=False).decode()


def cron_line(invocation: Invocation) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in invocation.variables.items()]
    # To cron, a bare % is the end of the command.
    return "* * * * * " + " ".join([*variables, shlex.join(invocation.argv("once"))]).replace("%", "\\%") + "\n"


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", word))
