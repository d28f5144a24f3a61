"""The harmless report that `doctor --smoke` files. It has a playbook of its own, and no other ever sees it."""

import functools

from resolverd.config.playbook import Playbook

MESSAGE = "resolverd doctor: a smoke test, which needs no fix"


@functools.cache
def smoke_playbook() -> Playbook:
    # Reading the checkout from a child process is what macOS may deny a service, though not a terminal.
    return Playbook(name="smoke-test", run=("ls >/dev/null; git --version",), timeout=30)
