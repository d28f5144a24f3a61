"""HTTP intake, its guards, and the reporters that use it."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families
from support.web_server import WebServer, free_port
from support.world import TOKEN, contents, wait_for


@pytest.fixture
def server(world, app):
    world.playbook(match={"message": "Stuck"})
    world.playbook("slow", match={"message": "Slow"}, run=world.await_gate)
    return WebServer(world)


@pytest.mark.slow
def test_a_report_is_scrubbed_filed_and_answered(server, app):
    forged = {"resolution_status": "resolved", "resolver": {"proof": "reproduced", "format": 9}, "resolved_by": "me"}
    given = {
        "severity": " HIGH",
        "affected_files": "a.js",
        "extra": {"password": "hunter22", "by": "ann@example.com", "n": 1},
    }
    reply = server.post(error_message=f"Stuck on {TOKEN}", error_id="mine-1", **given, **forged)
    assert (reply.status_code, reply.json()["resolution_status"]) == (201, "resolved")
    stored = app.archive()[reply.json()["error_id"]]
    assert (stored["severity"], stored["affected_files"], stored["extra"]["n"]) == ("high", ["a.js"], 1)
    assert (stored["resolver"]["proof"], stored["resolved_by"], stored["error_id"]) == ("none", "resolverd", "mine-1")
    assert not [
        each for each in (TOKEN, "hunter22", "ann@") if each.encode() in b"".join(contents(app.folder).values())
    ]
    again = server.post(error_message=f"Stuck on {TOKEN}", error_id="mine-1", answer_wait_ms=0).json()
    assert again["error_id"] != "mine-1"
    assert "mine-1" in again["known_answer"]
    assert server.token_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_the_reply_comes_when_the_wait_ends_and_a_long_poll_goes_on(world, server, app):
    filed = server.post(error_message="Slow", answer_wait_ms=50).json()
    assert filed["resolution_status"] in ("pending", "in_progress")
    assert len(app.queue()) == 1
    with ThreadPoolExecutor(60) as pool:
        polls = [pool.submit(server.get, f"/reports/{filed['error_id']}?wait=50") for _ in range(60)]
        assert server.post(answer_wait_ms=0).status_code == 201
        assert not any(each.done() for each in polls)
        world.gate.touch()
        assert {each.result().json()["resolution_status"] for each in polls} == {"resolved"}


@pytest.mark.slow
def test_a_resend_is_safe_at_once_and_after_a_restart(world, server, app):
    key = {"Idempotency-Key": "job 7"}
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: server.post(key).json()["error_id"], range(6)))
    assert server.daemon.stop() == 0
    server = WebServer(world)
    assert ids == {server.post(key, answer_wait_ms=0).json()["error_id"]} == app.archive().keys()
    assert server.post(key, error_message="Another").status_code == 422


@pytest.mark.slow
def test_each_refusal_says_why_and_files_nothing(server, app):
    def raw(content):
        return server.request("POST", "/report", content=content)

    refusals = [
        (server.post({"Authorization": "Bearer wrong"}), 401, "token"),
        (server.post({"Host": "evil.example"}), 403, "allowed_hosts"),
        (server.post({"Origin": "http://evil.example"}), 403, "another site"),
        (server.post(repo="nope"), 404, "there are: app"),
        (server.get("/reports/nope"), 404, "no report"),
        (server.get("/nope"), 404, "openapi.json"),
        (server.get("/report"), 405, "Allow"),
        (server.post(stack_trace="x" * 2_000_000), 413, "1 MiB"),
        (raw(iter([b" " * 600_000] * 2)), 413, "1 MiB"),
        (server.post(repo=str(app.path)), 422, "not a path"),
        (server.post(error_message=" "), 422, "error_message"),
        (server.post(answer_wait_ms=6001), 422, "answer_wait_ms"),
        (raw(b"{"), 422, "not valid JSON"),
        (raw(b""), 422, "(it is empty)"),
        (raw(b"[" * 5000), 422, "levels deep"),
        (server.get("/reports/x?wait=nan"), 422, "seconds"),
    ]
    assert [(reply.status_code, says in reply.json()["error"]) for reply, _, says in refusals] == [
        (code, True) for _, code, _ in refusals
    ]
    assert not app.folder.exists()


@pytest.mark.slow
def test_only_health_is_open(server):
    paths = [
        "/",
        "/trends",
        "/r/x",
        "/reports/x",
        "/metrics",
        "/openapi.json",
        "/static/live.js",
        "/nothing",
        "/?token=1.x",
    ]
    assert {server.get(path, token=False).status_code for path in paths} == {401}
    assert server.get("/healthz", token=False).text == "ok\n"


@pytest.mark.slow
def test_metrics_and_the_openapi_document(server):
    server.post()
    samples = [
        each for family in text_string_to_metric_families(server.get("/metrics").text) for each in family.samples
    ]
    values = {(each.name, *sorted(each.labels.values())): each.value for each in samples}
    assert (
        values["resolverd_reports", "app", "medium", "resolved"]
        == values["resolverd_intake_requests_total", "201"]
        == 1
    )
    validate(server.get("/openapi.json").json())


def run_remotely(world, server, *command, code=0):
    """As from a container: another home, no repo, and only the endpoint."""
    home = world.root / "container"
    home.mkdir(exist_ok=True)
    env = world.env | {"HOME": str(home), "RESOLVERD_ENDPOINT": server.url, "RESOLVERD_TOKEN": server.token}
    done = subprocess.run([sys.executable, *command], cwd=home, env=env, capture_output=True, text=True, timeout=100)
    assert done.returncode == code, done.stderr
    return done


@pytest.mark.slow
def test_the_command_and_the_client_use_an_endpoint(world, server, app):
    filed = json.loads(run_remotely(world, server, "-m", "resolverd", "report", "app", "-m", "Stuck", "--json").stdout)
    assert filed["resolution_status"] == "resolved"
    assert filed["error_id"] in app.archive()
    assert "Failed." in run_remotely(world, server, "-m", "resolverd", "report", "app", "-m", "Other", code=1).stdout
    assert "no watched repo" in run_remotely(world, server, "-m", "resolverd", "report", "-m", "x", code=2).stderr
    script = "from resolverd.client import *; print(wait(report('Stuck again', target='app')).status)"
    assert run_remotely(world, server, "-c", script).stdout == "resolved\n"
    assert "Resolved." in world.cli("wait", filed["error_id"], "--endpoint", server.url).stdout


@pytest.mark.slow
def test_reporters_pause_after_a_429(world, app):
    server = WebServer(world, reports_per_minute=1)
    server.post()
    assert 0 < int(server.post().headers["Retry-After"]) <= 60
    script = "from resolverd.client import *; print(report('a', target='app'), report('b', target='app'))"
    assert run_remotely(world, server, "-c", script).stdout == "None None\n"
    assert (
        "asked for a pause" in run_remotely(world, server, "-m", "resolverd", "report", "app", "-m", "c", code=1).stderr
    )
    assert 'resolverd_intake_requests_total{code="429"} 2.0' in server.get("/metrics").text


def test_stopping_answers_whoever_waits(world, server):
    filed = server.post(error_message="Slow", answer_wait_ms=0).json()
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as reporter:
        request = f"GET /reports/{filed['error_id']}?wait=200 HTTP/1.1\r\nHost: localhost\r\n"
        reporter.sendall(f"{request}Authorization: Bearer {server.token}\r\n\r\n".encode())
        server.get("/healthz")
        assert server.daemon.stop() == 0
        assert reporter.recv(20).startswith(b"HTTP/1.1 200")


def test_a_port_in_use_is_bad_usage(world, app):
    with socket.create_server(("127.0.0.1", port := free_port())):
        world.config(http={"listen": port})
        assert "choose another address" in world.cli("run", code=2).stderr


def test_without_http_listen_no_web_module_is_loaded(world, app):
    world.env["PYTHONPROFILEIMPORTTIME"] = "1"
    daemon = world.start("run")
    wait_for(lambda: '"started"' in daemon.log.read_text())
    assert not [name for name in ("starlette", "uvicorn", "jinja2", "resolverd.web") if name in daemon.log.read_text()]


def test_a_refusal_quotes_no_secret(server):
    for secret in (TOKEN, server.token):
        replies = [server.post(repo=secret), server.post(repositories={secret: 1}), server.get(f"/reports/{secret}")]
        assert [(each.status_code, secret in each.text) for each in replies] == [
            (404, False),
            (422, False),
            (404, False),
        ]


def test_a_sender_that_hangs_up_is_not_logged_as_a_problem(server, app):
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as sender:
        request = f"POST /report HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
        sender.sendall(f"{request}Content-Length: 99\r\n\r\n{{".encode())
    wait_for(lambda: 'code="400"' in server.get("/metrics").text)
    assert not app.folder.exists()
    assert not server.daemon.events("problem")


@pytest.mark.slow
def test_nulls_and_odd_paths_do_not_cost_the_report(server, app):
    unset = dict.fromkeys(("answer_wait_ms", "affected_files", "affected_modules", "reproduce", "severity"))
    assert server.post(**unset).json()["resolution_status"] == "resolved"
    fields = {"repo": "app", "error_message": "Stuck too", "affected_files": ["", " ", "~a\0", "~\ud800", "a.js"]}
    reply = server.request("POST", "/report", content=json.dumps(fields))
    assert reply.status_code == 201
    files = app.archive()[reply.json()["error_id"]]["affected_files"]
    assert "a.js" in files
    assert all(files)
