"""The event log's lines, from a process of its own, since the log's outputs are global."""

import json
import os
import pty
import re
import subprocess
import sys

from support.world import TOKEN


def run(code, stderr=subprocess.PIPE):
    command = [sys.executable, "-c", f"import sys, threading\nfrom resolverd import log\n{code}"]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, env={"NO_COLOR": "1"}, text=True, check=True)


def test_an_event_is_one_redacted_json_line_on_stderr_and_in_the_file():
    done = run(f"log.also_write_to(print); log.warning('late', count=2, absent=None, cause='a\\n{TOKEN}')")
    (key, timestamp), *rest = json.loads(done.stderr).items()
    assert key == "timestamp"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", timestamp)
    assert rest == [("level", "warning"), ("event", "late"), ("count", 2), ("cause", "a [REDACTED]")]
    assert done.stdout == done.stderr


def test_bound_fields_are_redacted_and_reach_only_their_own_block_and_thread():
    done = run(
        f"with log.bound(error_id='{TOKEN}'):\n"
        "    log.info('inside')\n"
        "    other = threading.Thread(target=log.info, args=['beside']); other.start(); other.join()\n"
        "log.info('after')"
    )
    assert [json.loads(line).get("error_id") for line in done.stderr.splitlines()] == ["[REDACTED]", None, None]


def test_a_terminal_gets_text_and_the_file_still_gets_json():
    reader, terminal = pty.openpty()
    done = run("log.also_write_to(print); log.info('started', repos=3)", stderr=terminal)
    shown = os.read(reader, 1000).decode()
    os.close(reader)
    os.close(terminal)
    assert re.fullmatch(r"\d\d:\d\d:\d\d \[info\] started +repos=3\s+", shown)
    assert json.loads(done.stdout)["repos"] == 3


def test_the_file_is_written_when_stderr_is_off():
    done = run("log.also_write_to(print); log.keep_off_stderr(); log.info('quiet')")
    assert done.stderr == ""
    assert json.loads(done.stdout)["event"] == "quiet"


def test_an_event_reaches_stderr_when_the_file_cannot_be_written():
    done = run("log.also_write_to(lambda line: open('/')); log.error('problem')")
    assert json.loads(done.stderr)["event"] == "problem"


def test_structlog_is_not_imported_before_the_first_event():
    assert run("print('structlog' in sys.modules)").stdout == "False\n"
