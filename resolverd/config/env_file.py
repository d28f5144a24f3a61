"""The private file of variables, mostly API keys, that a service or cron would otherwise lack."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from resolverd.errors import UsageError, explain
from resolverd.util.files import write_atomically
from resolverd.util.text import decode, os_encodable, unfenced


def read_env_file(file: Path, problems: list[str] | None = None) -> dict[str, str]:
    """Returns the variables, or none if there is no file. With `problems`, it goes on past what it cannot read."""
    found: list[str] = []
    variables = dict(_read(file, found))
    if problems is not None:
        problems += found[:1]
    elif found:
        raise UsageError(found[0])
    return variables


def _read(file: Path, problems: list[str]) -> Iterator[tuple[str, str]]:
    """A problem never quotes a line, which may hold a secret."""
    try:
        text = unfenced(decode(file.read_bytes())).replace("\r\n", "\n").replace("\xa0", " ")
    except OSError as error:
        problems += [] if isinstance(error, FileNotFoundError) else [explain(error, file)]
        return
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        key, value = binding.key, binding.value
        if binding.error or (key and (value is None or "\0" in value or not re.fullmatch(r"[A-Za-z_]\w*", key))):
            line = binding.original.line + len(binding.original.string) - len(binding.original.string.lstrip("\n"))
            problems.append(f"{file}:{line}: not a variable; write it as NAME=value")
        elif key and value:
            yield key, os_encodable(value)


def add_to_env_file(file: Path, variables: Mapping[str, str]) -> list[str]:
    """Adds the variables that the file does not set yet, and returns their names."""
    known = read_env_file(file)
    new = {name: value for name, value in variables.items() if name not in known}
    if new:
        before = decode(file.read_bytes()).rstrip("\n") if file.exists() else "# Read by resolverd. Keep it private."
        quoted = {name: re.sub(r"['\\]", r"\\\g<0>", value) for name, value in new.items()}
        lines = [before, *(f"{name}='{value}'" for name, value in quoted.items()), ""]
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file.resolve(), "\n".join(lines).encode("utf-8", "surrogateescape"))
    return list(new)
