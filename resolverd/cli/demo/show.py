"""The demo's script. Every line of output that it quotes comes from a command that it has just run."""

import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from resolverd.cli.demo.faults import FAULTS, Fault
from resolverd.cli.demo.stage import Stage
from resolverd.errors import ResolverdError
from resolverd.util.text import last_lines

Say = Callable[[str], None]


def show_demo(say: Say) -> None:
    with tempfile.TemporaryDirectory(prefix="resolverd-demo-") as root:
        stage = Stage(Path(root).resolve())
        for fault in FAULTS:
            stage.make_repo(fault)
        with stage.daemon(FAULTS):
            say(f"`resolverd run` is watching {len(FAULTS)} broken repos in a temporary folder.")
            for fault in FAULTS:
                _play(stage, fault, say)
    mended = sum(fault.mendable for fault in FAULTS)
    say(f"\n{mended} resolved, and their commands pass. {len(FAULTS) - mended} failed, with the reason.")
    say("On your own repos: resolverd run ~/code/api ~/code/website")


def _play(stage: Stage, fault: Fault, say: Say) -> None:
    say(f"\n{fault.repo}: {fault.story}")
    passed_before, output = _try(stage, fault, say)
    started = time.monotonic()
    answer = stage.wait_for_answer(fault, stage.file_report(fault, output))
    status, seconds = answer["resolution_status"], time.monotonic() - started
    say(f"  An agent files a {fault.severity} report. After {seconds:.2f} s it is {status}:")
    for line in answer["resolution_notes"].splitlines():
        say(textwrap.fill(line, 80, initial_indent="  | ", subsequent_indent="  | ", break_on_hyphens=False))
    resolved = status == "resolved"
    if passed_before or resolved != fault.mendable or (resolved and not _try(stage, fault, say)[0]):
        raise ResolverdError(f"the demo went wrong in {fault.repo}; please report it with the output above")


def _try(stage: Stage, fault: Fault, say: Say) -> tuple[bool, str]:
    passed, output = stage.shell(fault, fault.command)
    say(f"  $ {fault.command}\n{textwrap.indent(last_lines(output, 1), '  ')}  [{'passes' if passed else 'fails'}]")
    return passed, output
