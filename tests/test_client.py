"""resolverd.client, inside programs of its own."""

import fcntl
import importlib.util
import json
import subprocess
import sys
import textwrap

import pytest
from support.world import TOKEN

from resolverd import client
from resolverd.reporter.background import Limiter, Options
from resolverd.reporter.models import Receipt

SERVE = """
import http.server, threading, httpx
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:4])); self.end_headers(); self.wfile.write(b"why " * 3000)
    def log_message(self, *_): pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
"""


def python(repo, *parts, code=0, **variables):
    repo.write({"host.py": "from resolverd import client\n" + "".join(map(textwrap.dedent, parts))})
    done = subprocess.run(
        [sys.executable, "host.py"],
        cwd=repo.path,
        env=repo.world.env | variables,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == code, done.stderr
    return done


def filed(repo):
    return [json.loads(file.read_text()) for file in sorted(repo.folder.glob("pending/*.json"))]


def test_importing_it_loads_nothing_heavy(app):
    loaded = python(app, "import sys; print(*sys.modules)").stdout.split()
    for name in ("pydantic", "yaml", "click", "httpx", "sqlite3", "psutil", "resolverd.reports.report"):
        assert importlib.util.find_spec(name), "a module that does not exist is never loaded"
        assert name not in loaded


@pytest.mark.slow
def test_report_and_wait(world, app):
    world.playbook()
    world.daemon()
    script = (
        "filed = client.report(ValueError('bad')); print(client.wait(filed).status, client.wait(filed.error_id).notes)"
    )
    assert python(app, script).stdout.startswith("resolved Retry.")


def test_redact():
    assert client.redact(f"by ann@example.com with {TOKEN}") == ("by [REDACTED] with [REDACTED]", True)
    assert client.redact("smtp://ann@example.com:hunter22@host")[0] == "smtp://[REDACTED]:[REDACTED]@host"
    assert client.redact("nothing here") == ("nothing here", False)


def test_it_never_raises(app):
    calls = "report(None), report(''), report('x', target='nope'), report('x', severity=3), wait('nope'), wait(None)"
    done = python(app, f"from resolverd.client import *; print({{{calls}}}, redact(None), watch_httpx(1))")
    assert (done.stdout, done.stderr, filed(app)) == ("{None} ('', False) 1\n", "", [])


def test_no_modules_and_a_trace_in_lines_are_taken(app):
    python(app, "client.report('x', modules=None, stack_trace=['a\\n', 'b'])")
    assert filed(app)[0]["stack_trace"] == "a\nb"


def test_a_worker_forked_during_a_delivery_files_its_own_before_it_ends(app):
    script = """
    import httpx, multiprocessing
    watched = client.watch_httpx(httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(500))))
    worker = multiprocessing.get_context("fork").Process(target=watched.get, args=["http://127.0.0.1/child"])
    watched.get("http://127.0.0.1/parent")
    worker.start(); worker.join()
    """
    python(app, script)
    assert len(filed(app)) == len(app.queue()) == 2


def test_an_exception_that_takes_no_note_is_raised_as_it_was(app):
    app.file("Frozen: no stock", place="resolved", resolution_status="resolved", resolution_notes="Reindex.")
    script = """
    import dataclasses
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        why: str
    @client.wrap_tool
    def tool(): raise Frozen("no stock")
    try: tool()
    except Frozen: pass
    """
    python(app, script)


def test_the_timeout_is_hard(app):
    app.folder.mkdir(parents=True)
    with (app.folder / "pending.json.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert python(app, "print(client.report('x', timeout=0.3))").stdout == "None\n"


@pytest.mark.parametrize(
    "variables", [{"RESOLVERD_REPORTING": " OFF"}, {"RESOLVERD_REPORTING": "0"}, {"DO_NOT_TRACK": "1"}]
)
def test_the_environment_turns_it_off(app, variables):
    python(
        app,
        "client.configure(enabled=True); client.install_excepthook(); client.report('x'); 1 / 0",
        code=1,
        **variables,
    )
    assert not app.folder.exists()


def test_uncaught_exceptions_are_reported_and_still_shown(app):
    script = """
    import threading
    client.install_excepthook(); client.install_excepthook()
    for fault in (lambda: {}["a"], lambda: exit(0)):
        thread = threading.Thread(target=fault); thread.start(); thread.join()
    1 / 0
    """
    assert python(app, script, code=1, DO_NOT_TRACK="0").stderr.count("ZeroDivisionError") == 1
    assert {each["error_message"] for each in filed(app)} == {"KeyError: 'a'", "ZeroDivisionError: division by zero"}
    assert filed(app)[0]["affected_files"] == ["host.py"]


FAILING_TOOL = """
@client.wrap_tool
def tool(kind, customer=None):
    return {"isError": True, "content": [{"type": "text", "text": f"{kind} failed for {customer}"}]}
"""


def test_automatic_reports_are_few_and_identical_ones_share(app):
    python(app, FAILING_TOOL, "for kind in 'aaabbcdefg': tool(kind)\nclient.report('asked for')")
    assert sorted(each["error_message"][:2] for each in filed(app)) == ["a ", "as", "b ", "c ", "d ", "e "]


def test_the_threshold_holds_back_only_automatic_reports(app):
    app.write({"foundation-config.yaml": "development: {error_reporting: {severity_threshold: critical}}"})
    python(app, FAILING_TOOL, "tool('a'); client.report('asked for', severity='low')")
    assert [each["error_message"] for each in filed(app)] == ["asked for"]


def test_the_cap_and_the_sharing_of_deliveries_expire():
    limiter, limits = Limiter(), Options(server_mode=True, max_reports=2, dedupe_entries=2)

    def is_sent(key, now, works=True):
        delivery, is_new = limiter.admit(key, limits, now)
        if is_new:
            delivery.receipt = (
                Receipt(error_id=key, category="", severity="", status="", repo="", file="") if works else None
            )
            delivery.done.set()
        return is_new

    assert [is_sent("a", 0), is_sent("a", 59), is_sent("b", 30), is_sent("c", 59), is_sent("a", 60)] == [1, 0, 1, 0, 1]
    assert [is_sent("d", 200, works=False), is_sent("d", 201)] == [True, True]


def test_a_failed_result_gains_the_known_answer_and_no_value_is_filed(app):
    app.file("x failed for <customer>", place="resolved", resolution_status="resolved", resolution_notes="Reindex.")
    done = python(app, FAILING_TOOL, "print(tool('x', customer='Ann ' + 'Lee')['content'][-1]['text'])")
    (report,) = filed(app)
    assert "Known answer" in done.stdout
    assert "Reindex." in done.stdout
    assert report["agent_context"]["task"] == "tool(kind, customer)"
    assert "Ann Lee" not in json.dumps(report)


def test_httpx_failures_are_reported_and_the_host_sees_no_change(app):
    script = """
    import asyncio
    watched = client.watch_httpx(httpx.Client())
    print([len(watched.get(f"{url}/{code}?email=ann").content) for code in (200, 404, 500)])
    with watched.stream("GET", f"{url}/502") as response:
        print(len(response.read()))
    print(asyncio.run(client.watch_httpx(httpx.AsyncClient(), client_errors=True).get(f"{url}/418")).status_code)
    server.shutdown(); server.server_close()
    try:
        watched.get(url)
    except httpx.ConnectError:
        print("refused")
    """
    assert python(app, SERVE, script).stdout == "[12000, 12000, 12000]\n12000\n418\nrefused\n"
    reports = {each["error_message"].partition("failed: ")[2][:12]: each for each in filed(app)}
    assert reports.keys() == {"HTTP 500", "HTTP 502", "HTTP 418", "ConnectError"}
    assert 3900 < len(reports["HTTP 500"]["stack_trace"]) <= 4000
    assert "email" not in json.dumps(reports)
