"""The command that an agent runs as our hook."""

import os
import shlex

from resolverd.config.file import config_file, default_config, load_config
from resolverd.operations.connect.target import Target
from resolverd.operations.service.units import Invocation

_OR_SUCCEED = " || true"


def hook_command(target: Target, named_config: str | None) -> str:
    # A repo's file may be committed, so it gets no path of this machine.
    program = ["resolverd"] if target.repo else Invocation.of_this_process(default_config(config_file(None))).program
    words = [*program, "agent-hook", target.agent.name]
    if not target.repo and (named_config or os.environ.get("RESOLVERD_CONFIG")):
        # The hook keeps quiet about a config that it cannot read, so this is the time to find out.
        words += ["--config", str(load_config(named_config).file)]
    return shlex.join(words) + (_OR_SUCCEED if target.agent.needs_success else "")


def is_ours(command: object) -> bool:
    """Whether it runs our hook and nothing else, from wherever resolverd is or was installed."""
    match _words(command):
        case [_, "-Pm" | "-m", "resolverd", "agent-hook", _, *options]:
            pass
        case [program, "agent-hook", _, *options] if os.path.basename(program) == "resolverd":
            pass
        case _:
            return False
    return not options or (len(options) == 2 and options[0] == "--config")


def config_in(command: str) -> str | None:
    """Returns the config that one of our commands names."""
    words = _words(command)
    return words[-1] if words[-2:-1] == ["--config"] else None


def _words(command: object) -> list[str]:
    if not isinstance(command, str):
        return []
    # Unlike `shlex.split`, this parts `a;b`, so that a command line of the user's own has too many words.
    lexer = shlex.shlex(command.removesuffix(_OR_SUCCEED), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []
