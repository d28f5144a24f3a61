"""The presets, against output recorded from the real CLIs, and against the CLIs themselves with a scripted model."""

import json
import os
import select
import signal
import subprocess
import time
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.agent_clis import AgentCli
from support.model_server import refuse, run, say, write

from resolverd.fixes.agents.base import Launch, Transcript, commands_in
from resolverd.fixes.agents.fixer import LOCAL_PRESETS, load_preset
from resolverd.fixes.agents.reader import MAX_LINE_BYTES, OutputReader, outage_in

SAMPLES = Path(__file__).parents[1] / "data/agent-output"
ALARMING = "Error: Invalid API key. unexpected status 401. You've hit your usage limit. Request rejected (429)"


def sample(name):
    """Both streams, with stderr first."""
    files = sorted(SAMPLES.glob(f"{name}.std*"))
    assert files
    return b"".join(file.read_bytes() for file in files)


def lines_of(name):
    return sample(name).splitlines(keepends=True)


def encode(*events):
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


class ReaderWithClock(OutputReader):
    def __init__(self, name, transcript=None):
        self.now = 100.0
        super().__init__(load_preset(name), transcript or Transcript(), clock=lambda: self.now)


def read(name, output, code=0, transcript=None):
    reader = ReaderWithClock(name.partition("-")[0], transcript)
    for start in range(0, len(output), 7):
        reader.feed(output[start : start + 7])
    reader.close(code)
    return reader.transcript


@pytest.mark.parametrize("name", ["claude-ok", "codex-ok", "codex-ok-after-error-events", "gemini-ok", "opencode-ok"])
def test_a_run_that_worked(name):
    transcript = read(name, sample(name).rstrip())
    assert transcript.session
    assert transcript.finished
    assert (transcript.summary, transcript.outage, transcript.error) == ("Fixed add() in calc.py.", None, "")


@pytest.mark.parametrize(
    ("name", "code", "kind"),
    [
        ("claude-401", 1, "login"),
        ("claude-nokey", 1, "login"),
        ("claude-bedrock-403", 1, "login"),
        ("claude-bedrock-nokey", 1, "login"),
        ("claude-429", 1, "rate limit"),
        ("claude-quota", 1, "quota"),
        ("codex-401", 1, "login"),
        ("codex-429", 1, "rate limit"),
        ("codex-quota", 1, "quota"),
        ("gemini-401", 145, "login"),
        ("gemini-nokey", 41, "login"),
        ("gemini-429", 173, "rate limit"),
        ("opencode-401", 1, "login"),
        ("opencode-429", 1, "rate limit"),
    ],
)
def test_a_run_that_ended_on_an_outage(name, code, kind):
    transcript = read(name, sample(name), code)
    assert (transcript.outage.kind, transcript.summary) == (kind, "")


@pytest.mark.parametrize(("name", "error"), [("claude-budget", "maximum budget"), ("codex-badresume", "no rollout")])
def test_other_failures_are_explained_but_are_no_outage(name, error):
    transcript = read(name, sample(name), 1)
    assert error in transcript.error
    assert transcript.outage is None


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Error: Authentication required", "login"),
        ("\x1b[33m⚠ Warning: The provided API key is invalid.\x1b[0m", "login"),
        ("ActionRequiredError: You've hit your usage limit", "quota"),
        ("ActionRequiredError: Increase limits for faster responses You're out of usage. Switch to Auto.", "quota"),
        ("Error: Your macOS login keychain is locked.", "login"),
    ],
)
def test_cursor_fails_in_plain_text(line, kind):
    assert read("cursor", line.encode(), 1).outage.kind == kind


@pytest.mark.parametrize("start", ["", "Error authenticating: ", "An unexpected critical error occurred:"])
def test_gemini_refuses_a_personal_login(start):
    output = f"{start}IneligibleTierError: This client is no longer supported\n    at setupUser (setup.js:145:9)\n"
    assert read("gemini", output.encode(), 1).outage.kind == "login"


@pytest.mark.parametrize("status", [None, 429])
@pytest.mark.parametrize(
    "words",
    [
        "You've hit your Opus limit · resets 3pm",
        "You've hit your org's monthly spend limit",
        "You've hit your team's shared budget",
        "You've reached your Fable limit for this week.",
        "You're out of extra usage",
        "Your org is out of usage · contact your admin",
    ],
)
def test_each_of_claudes_limits_is_a_quota(words, status):
    result = {"type": "result", "is_error": True, "api_error_status": status, "result": words}
    assert read("claude", encode(result), 1).outage.kind == "quota"


@pytest.mark.parametrize(("error", "kind"), [("billing_error", "quota"), ("invalid_request", None)])
def test_claudes_name_for_an_error_counts_when_its_words_are_new(error, kind):
    said = {"type": "assistant", "is_api_error_message": True, "error": error, "message": {"content": [{"text": "No"}]}}
    result = {"type": "result", "is_error": True, "api_error_status": 400, "result": "No"}
    assert getattr(read("claude", encode(said, result), 1).outage, "kind", None) == kind


def test_cursor_is_summarised_by_its_last_message():
    said = [{"type": "assistant", "message": {"content": [{"text": text}]}} for text in ("Looking.", "Fixed.")]
    transcript = read("cursor", encode(*said, {"type": "result", "result": "Looking.Fixed.", "session_id": "c1"}))
    assert transcript == Transcript(session="c1", summary="Fixed.", finished=True)


@pytest.mark.parametrize("name", ["claude-401", "claude-429", "codex-401", "codex-unreachable", "gemini-429"])
def test_the_third_retry_is_the_last(name):
    reader, retries = ReaderWithClock(name.partition("-")[0]), 0
    for line in lines_of(name):
        reader.feed(line)
        retries += any(word in line for word in (b"api_retry", b"Reconnecting", b"Retrying"))
        if reader.must_stop():
            break
    reader.close(None)
    assert retries == 3
    assert reader.transcript.outage


@pytest.mark.parametrize("name", ["claude", "gemini", "opencode"])
def test_a_retry_gets_ten_seconds(name):
    reader = ReaderWithClock(name)
    reader.feed(b"".join(lines_of(f"{name}-429")[: 2 if name == "opencode" else 3]))
    reader.now += 9
    assert not reader.must_stop()
    reader.now += 1
    assert reader.must_stop()


def test_progress_resets_the_count_of_retries():
    reader = ReaderWithClock("claude")
    for progress in (lines_of("claude-ok")[1], encode({"type": "stream_event"})) * 2:
        reader.feed(b"".join(lines_of("claude-429")[1:3]))
        assert not reader.must_stop()
        reader.feed(progress)
        reader.now += 60
        assert not reader.must_stop()


@pytest.mark.parametrize(
    ("last_output", "code"),
    [
        (b"", None),
        (b"Segmentation fault", 139),
        (encode({"type": "result", "is_error": True, "api_error_status": 400}), 1),
    ],
)
def test_a_retry_is_not_blamed_when_the_run_ends_otherwise(last_output, code):
    assert read("claude", lines_of("claude-429")[1] + last_output, code).outage is None


def test_a_certain_outage_stops_the_run_at_once():
    reader = ReaderWithClock("opencode")
    reader.feed(sample("opencode-401"))
    assert reader.must_stop()


def test_a_cli_that_hangs_after_finishing_is_stopped():
    reader = ReaderWithClock("claude")
    reader.feed(sample("claude-ok"))
    reader.now += 4
    assert not reader.must_stop()
    reader.now += 1
    assert reader.must_stop()
    reader.close(None)
    assert reader.transcript.outage is None


def test_cost_is_the_whole_conversation():
    claude, opencode = Transcript(), Transcript()
    for name in ("claude-ok", "claude-resume", "claude-nokey"):
        read(name, sample(name), transcript=claude)
    for name in ("opencode-ok", "opencode-resume"):
        read(name, sample(name).replace(b'"cost":0', b'"cost":0.25'), transcript=opencode)
    assert (claude.cost_usd, opencode.cost_usd) == (0.0032, 1.0)


@pytest.mark.parametrize("name", LOCAL_PRESETS)
@pytest.mark.parametrize("cut", [False, True])
def test_quoted_error_messages_are_no_outage(name, cut):
    reader = ReaderWithClock(name)
    for line in lines_of("claude-ok" if name == "cursor" else f"{name}-ok"):
        line = line.replace(b"calc.py", ALARMING.encode())
        reader.feed(line[:-3] + b"\n" if cut else line)
        assert reader.transcript.outage is None


KEYS = "type subtype message content text item error data part result errors error_status api_error_status statusCode"
KINDS = "system api_retry assistant result error turn.failed item.completed message step_finish text init"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(KINDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=6,
)


@given(st.sampled_from(KINDS.split()), st.dictionaries(st.sampled_from(KEYS.split()), JSON), st.binary())
def test_no_shape_of_output_raises(kind, fields, junk):
    for name in LOCAL_PRESETS:
        read(name, encode({"type": kind} | fields) + junk, 1)


def test_a_huge_line_is_dropped_in_bounded_memory():
    reader, chunk = ReaderWithClock("codex"), b"x" * 65536
    tracemalloc.start()
    for _ in range(1000):
        reader.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    reader.feed(b"\n" + b'{"a":' * 100_000 + b"\n" + sample("codex-ok"))
    assert peak < 2 * MAX_LINE_BYTES
    assert reader.transcript.finished


def test_a_session_cannot_pass_for_an_option():
    assert read("codex", encode({"type": "thread.started", "thread_id": "--yolo"})).session is None


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Working\nInvalid API key · Please run /login\nBye", "login"),
        ("You've hit your session limit", "quota"),
        ("litellm.RateLimitError: You exceeded your current quota", "quota"),
        ("litellm.RateLimitError: slow down", "rate limit"),
        ("FAILED test_login.py: expected 200, got 401 Unauthorized", None),
        ("Fixed the rate limit handling, so a 429 is retried", None),
        ("OSError: Disk quota exceeded", None),
    ],
)
def test_well_known_phrases(text, kind):
    assert getattr(outage_in(text), "kind", None) == kind


@pytest.mark.parametrize(
    ("check", "commands"),
    [
        ("npm run build && npm test || npm test", ["npm run build", "npm test"]),
        ("(cd web; make test 2>&1) | tail -n 5 > log", ["cd web", "make test", "tail -n 5"]),
        ('python3 -c "f(1, 2); g() > 3"', ['python3 -c "f(1, 2); g() > 3"']),
        ("make -j$(nproc) &>/dev/null", ["make -j$(nproc)"]),
    ],
)
def test_compound_checks_are_taken_apart(check, commands):
    assert commands_in([check]) == commands


def drive(cli, repo, transcript, brief="Fix it.", checks=()):
    preset = load_preset(cli.name)
    launch = Launch(workspace=repo.path, checks=checks, model=cli.model, session=transcript.session, budget_usd=5)
    assert set(cli.env) <= set(preset.variables)
    transcript.finished = False
    reader, give_up = OutputReader(preset, transcript), time.monotonic() + 120
    with subprocess.Popen(
        [*cli.prefix, cli.executable, *preset.arguments(launch)],
        cwd=repo.path,
        env=repo.world.env | cli.env | dict(preset.environment(launch)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        process.stdin.write(brief.encode())
        process.stdin.close()
        while not reader.must_stop() and time.monotonic() < give_up:
            if select.select([process.stdout], [], [], 0.1)[0]:
                if not (chunk := process.stdout.read1()):
                    reader.close(process.wait())
                    return transcript
                reader.feed(chunk)
        os.killpg(process.pid, signal.SIGKILL)
    reader.close(None)
    return transcript


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_real_cli_edits_checks_and_resumes(world, app, name):
    app.commit({"pump.txt": "stuck", "mark.sh": 'echo "$@" >> ran\n'})
    checks = ("sh mark.sh build && sh mark.sh test", 'sh mark.sh "f(1, 2) *"')
    cli = AgentCli(name, world.home)
    first = [write("pump.txt", "loose"), *map(run, checks), run("sh mark.sh test one"), run("sh mark.sh other")]
    cli.script(*first, say("Loosened."), write("pump.txt", "free"), say("Freed."))

    transcript = drive(cli, app, Transcript(), checks=checks)
    assert (transcript.summary, (app.path / "pump.txt").read_text()) == ("Loosened.", "loose")
    # Codex confines commands instead of listing them.
    unlisted = ["other"] if name == "codex" else []
    assert (app.path / "ran").read_text().splitlines() == ["build", "test", "f(1, 2) *", "test one", *unlisted]

    drive(cli, app, transcript, "Not yet.", checks)
    assert (transcript.summary, (app.path / "pump.txt").read_text()) == ("Freed.", "free")


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_real_cli_is_not_left_retrying_a_bad_key(world, app, name):
    cli = AgentCli(name, world.home)
    cli.script(refuse(401))
    assert drive(cli, app, Transcript()).outage.kind == "login"
    assert len(cli.requests()) < 6


def test_a_backslash_stops_claude_from_pasting_a_file(world, app):
    cli, brief = AgentCli("claude", world.home), "The report says:"
    for count in range(3):
        (world.root / f"file{count}").write_text(f"content {count}")
        brief += " " + "\\" * count + f"@{world.root}/file{count}"
    drive(cli, app, Transcript(), brief)
    assert [cli.was_sent(f"content {count}") for count in range(3)] == [True, False, False]
