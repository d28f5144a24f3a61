"""The hook's own process: it always exits 0, and decides most calls without the worker."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.agent_hooks import AGENTS, Agent

from resolverd.agent_hooks.command_line import steps_of
from resolverd.agent_hooks.memory import Memory, forget_old
from resolverd.agent_hooks.payloads import READERS
from resolverd.agent_hooks.signs import Signs
from resolverd.checkup.any_repo.known_errors import PATTERNS


@pytest.mark.parametrize("arguments", [["claude"], [], ["nobody"], ["claude", "--what"], ["codex", "--timeout", "x"]])
@pytest.mark.parametrize("payload", ["", "[1]", '{"tool_name": "Bash", "error": "Exit code 1", "cwd": "\\u0000"}'])
def test_bad_input_is_met_with_silence(world, arguments, payload):
    done = world.cli("agent-hook", *arguments, input=payload)
    assert done.stdout + done.stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize("broken", [".config/resolverd/config.yaml", ".cache", ".local/state/resolverd/ledger.sqlite3"])
def test_a_fault_on_our_side_is_met_with_silence(world, app, broken):
    (world.home / broken).parent.mkdir(parents=True, exist_ok=True)
    (world.home / broken).write_text("{[")
    assert Agent(app).saw("node a.js", "Error: Cannot find module 'tick'") == ""


@pytest.mark.slow
def test_an_input_that_never_ends_is_given_up_on(world):
    command = [sys.executable, "-m", "resolverd", "agent-hook", "claude", "--timeout=0"]
    with subprocess.Popen(command, env=world.env, stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0


_KEYS = (
    "tool_name tool_input command error tool_response stdout cwd transcript_path tool_use_id mcp_context args message "
    "llmContent properties part tool state status input output metadata exit tool_output error_message workspace_roots"
)
_WORDS = ["Bash", "bash", "Shell", "run_shell_command", "mcp__a__b", "MCP:a", "a_b", "error", "Exit code 1", "[]", "{}"]
_VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), inner),
)


@given(st.sampled_from(AGENTS), st.dictionaries(st.sampled_from(_KEYS.split()), _VALUES, min_size=8))
def test_a_payload_of_any_shape_is_read(agent, payload):
    assert all(isinstance(text, str) for call in READERS[agent](payload) for text in list(vars(call).values())[:3])


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("npm test", {"npm test": True}),
        ("npm test 2>&1 | tail -5", {"npm test": False}),
        ("npm run build && npm test > log.txt 2>&1", {"npm run build": True, "npm test": True}),
        ("make; make check\n", {"make": False, "make check": True}),
        ("./a || ./b", {"./a": False, "./b": False}),
        ("npm start &", {"npm start": False}),
        ("(cd . && FOO=1 timeout 60s pytest -k 'a | b')  # why; not", {"pytest -k a | b": True}),
        ("source .venv/bin/activate && \\\n  pytest", {"pytest": True}),
        ("if npm test; then make; fi", {"npm test": False, "make": False}),
        ("npm test $(ls)", {"npm test $ ls": False}),
        ("python3 - <<EOF\nrm -r x && make\nEOF", {"python3 -": False}),
        ("cat build.log | /usr/bin/grep -c 'Cannot find module'", {}),
        ("resolverd exec -- npm test", {}),
        ("true || echo y | npm test", {"npm test": False}),
        ("exit 0; npm test", {"npm test": False}),
        ("make && cd - && npm test", {"make": True, "npm test": False}),
    ],
)
def test_a_line_is_read_for_its_steps_and_whether_its_success_is_theirs(line, steps):
    assert {" ".join(each.words): each.is_decisive for each in steps_of(line, "/")} == steps


@pytest.mark.parametrize(
    ("line", "ended_in", "folders"),
    [
        ("cd web && make", "web", ["web"]),
        ("make && cd web && make", "web", [".", "web"]),
        ("cd web && make && cd ..", ".", ["web"]),
        ("make && cd .. && make", "web", ["web"]),
        ("cd ../web && make", "web", ["web"]),
        ("pushd web && make && popd", ".", ["web"]),
        ("(cd web && make) && (make) && make", ".", ["web", ".", "."]),
    ],
)
def test_each_step_has_its_own_folder_though_claude_gives_the_last(tmp_path, line, ended_in, folders):
    (tmp_path / "web/web").mkdir(parents=True)
    payload = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_response": {"stdout": ""}}
    (call,) = READERS["claude"](payload | {"cwd": str(tmp_path / ended_in)})
    assert [os.path.relpath(each.cwd, tmp_path) for each in steps_of(line, call.cwd)] == folders


def test_a_step_has_the_variables_that_the_line_set():
    first, second = steps_of("A=1 make; export B=2; unset C; . env/bin/activate; make", "/")
    assert (first.variables, first.venv, second.variables, second.venv) == ({"A": "1"}, "", {"B": "2", "C": ""}, "/env")


@given(st.text("ab '\"\\|&;()<>#\n=$"))
def test_any_line_can_be_read(line):
    assert all(each.words for each in steps_of(line, "/"))


@pytest.mark.parametrize(
    "output",
    [
        "error: rustc 1.70.0 is not supported by the following packages",
        "ImportError: cannot import name 'x' from 'gauge'",
        "\x1b[31mError\x1b[0m: Cannot \x1b[1mfind\x1b[0m module 'tick'",
        '  File "a.py", line 1\n    <<<<<<< HEAD\nSyntaxError: invalid syntax',
        "Error: DATABASE_URL is required",
        "make: *** No rule to make target 'gen/api.h', needed by 'a.o'.  Stop.",
        "OSError: [Errno 98] Address already in use",
        "Error: ENOSPC: System limit for number of file watchers reached",
    ],
)
def test_a_fault_of_the_checkout_shows_a_sign(output):
    assert Signs(patterns=PATTERNS, stamps={}).are_in(f"{'ok' * 200_000}\n{output}")


@pytest.mark.parametrize("name", ["eslint-stylish", "tsc-plain", "pytest-failures", "vite8-syntax-error"])
def test_a_fault_in_the_code_shows_none(name):
    log = Path(__file__).parents[1] / f"data/build-logs/{name}.log"
    assert not Signs(patterns=PATTERNS, stamps={}).are_in(log.read_text())


def imports_of(world, payload):
    command = [sys.executable, "-X", "importtime", "-m", "resolverd", "agent-hook", "claude"]
    done = subprocess.run(command, env=world.env, input=json.dumps(payload), capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.slow
def test_most_calls_start_no_worker_and_import_nothing_heavy(world, app):
    app.file(reproduce=["npm", "run", "build"], resolution_status="failed")
    call = {"cwd": str(app.path), "tool_name": "Bash", "tool_input": {"command": "npm test"}}
    assert not imports_of(world, call | {"tool_response": {"stdout": ""}}) & {"subprocess", "click", "typing"}
    failure = call | {"error": "Exit code 1\nAssertionError: 7 != 12"}
    assert "subprocess" in imports_of(world, failure)
    assert not imports_of(world, failure) & {"subprocess", "click", "pydantic"}
    world.playbook(match={"message": "it jammed"})
    assert "subprocess" in imports_of(world, failure)


def test_only_our_own_old_files_are_forgotten(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    memory, others = Memory("a conversation"), tmp_path / "resolverd/agent-hooks/notes"
    memory.put("old", "1")
    others.touch()
    for file in others.parent.iterdir():
        os.utime(file, (0, 0))
    memory.put("new", "2")
    forget_old()
    assert (memory.get("old"), memory.get("new"), others.exists()) == (None, "2", True)
