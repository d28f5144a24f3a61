"""One call of the hook: reads the payload, hands what deserves a look to the worker, and prints the answer."""

import json
import os
import signal
import sys
import time

from resolverd.agent_hooks import payloads
from resolverd.agent_hooks.calls import Call
from resolverd.agent_hooks.memory import Memory
from resolverd.agent_hooks.sift import deserves_a_look

# The longest that an agent is kept waiting. `connect` tells each agent to allow twice this.
WAIT_SECONDS = 30
_GRACE_SECONDS = 3
_LONGEST_PAYLOAD = 64 << 20


def run_hook(arguments: list[str]) -> None:
    """The error boundary. To an agent, an exit code other than 0 means that its own tool call went wrong."""
    try:
        if "RESOLVERD_RUN" not in os.environ and (answer := _answer(arguments)):
            os.write(1, f"{answer}\n".encode())
    except (Exception, KeyboardInterrupt):
        if os.environ.get("RESOLVERD_DEBUG"):
            import traceback

            traceback.print_exc()


def _answer(arguments: list[str]) -> str:
    agent, *rest = (part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word]))
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    if "--config" in options:
        os.environ["RESOLVERD_CONFIG"] = os.path.abspath(os.path.expanduser(options["--config"]))
    seconds = float(options.get("--timeout", WAIT_SECONDS))
    deadline, read_calls = time.monotonic() + seconds, payloads.READERS[agent]
    # Whatever blocks, such as a standard input that is never closed, ends as Ctrl-C does.
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    signal.alarm(int(seconds) + _GRACE_SECONDS)

    payload = json.loads(sys.stdin.buffer.read(_LONGEST_PAYLOAD).decode("utf-8-sig", "replace"))
    subject = (agent, payloads.conversation_of(payload))
    conversation = Memory(*subject)
    calls = [call for call in read_calls(payload) if deserves_a_look(call, conversation)]
    words = ""
    if calls:
        # An agent that is connected in both the user's settings and the repo's starts two hooks at once.
        with conversation.alone(f"looking {list(map(vars, calls))}") as is_alone:
            words = _ask_worker(subject, calls, deadline) if is_alone else ""
    everything = "\n\n".join(filter(None, [conversation.take("unsaid"), words]))
    if everything and not payloads.reaches_model(payload):
        conversation.put("unsaid", everything)
        everything = words
    return payloads.answer(agent, payload, everything) if everything else ""


def _ask_worker(subject: tuple[str, str], calls: list[Call], deadline: float) -> str:
    """Returns the last that the worker has said when it ends, or when the time is up. It then goes on alone."""
    import subprocess
    import tempfile

    with tempfile.TemporaryFile("w+") as request:
        named = [[type(call).__name__, vars(call)] for call in calls]
        # Processes share the monotonic clock, so the time that the worker takes to start counts too.
        json.dump({"conversation": subject, "calls": named, "deadline": deadline}, request)
        request.seek(0)
        worker = subprocess.Popen(
            [sys.executable, "-Pm", "resolverd.agent_hooks.worker"],
            stdin=request,
            stdout=subprocess.PIPE,
            # An agent waits until its hook's streams are closed, and may then end the hook's process group.
            stderr=None if os.environ.get("RESOLVERD_DEBUG") else subprocess.DEVNULL,
            start_new_session=True,
        )
    try:
        said, _ = worker.communicate(timeout=max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired as late:
        said = late.output or b""
    lines = said.split(b"\n")[:-1]
    return str(json.loads(lines[-1])) if lines else ""
