"""The outbox, with real commands, and real Apprise against a server on loopback."""

import contextlib
import json
import sqlite3
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.proxies import private_ca, running_proxy
from support.shop import agent, make_shop
from support.world import TOKEN, contents, wait_for, words_in

from resolverd.state.notifications.deliver import backoff, retry_after


def time_passes(world, seconds):
    with contextlib.closing(sqlite3.connect(world.state / "ledger.sqlite3")) as ledger, ledger:
        ledger.execute("UPDATE outbox SET not_before = not_before - ?", [seconds])


def test_each_target_gets_the_events_it_chose_as_data(world, app):
    heard, text = world.root / "heard", f"$(touch {world.root}/injected) {TOKEN}"
    world.config(
        notify=[
            {"command": f'cat >> {heard}; echo "$RESOLVERD_TITLE" > /dev/null'},
            {"command": f'echo "$RESOLVERD_EVENT" >> {world.trail}', "events": ["resolved"]},
        ]
    )
    world.playbook(match={"message": "pump"}, run="true")
    app.file()
    failed = app.file(text)
    world.once()
    message = json.loads(heard.read_text())
    assert (message["event"], message["error_id"], message["reason"]) == ("failed", failed.id, "no-playbook")
    assert "$(touch" in message["body"]
    assert TOKEN not in heard.read_text()
    assert not (world.root / "injected").exists()
    assert world.runs == ["resolved"]


@pytest.mark.slow
def test_a_pause_and_a_repeated_failure_are_each_sent_once(world):
    make_shop(world).file()
    world.config(notify={"command": f'echo "$RESOLVERD_EVENT" >> {world.root}/heard'})
    agent(world, "echo 'Credit balance is too low'; exit 1")
    world.once()
    with contextlib.closing(sqlite3.connect(world.state / "ledger.sqlite3")) as ledger, ledger:
        ledger.execute("UPDATE pauses SET until = until - 61")
    world.once()
    assert len(world.runs) == 2
    assert words_in(world.root / "heard") == ["agent-paused", "failed"]


@pytest.mark.slow
def test_a_hanging_target_delays_neither_reports_nor_a_stop_and_its_messages_are_kept(world, app):
    world.config(notify={"command": f"touch {world.root}/hanging; {world.await_gate}; {world.note_run}"})
    daemon = world.daemon()
    reports = [app.file()]
    wait_for((world.root / "hanging").exists)
    reports.append(app.file())
    reports[1].wait("failed")
    assert daemon.stop() == 0
    assert world.json("status")["notifications"]["unsent"] == 2
    world.gate.touch()
    runs = [world.start("once") for _ in range(3)]
    assert [each.process.wait(60) for each in runs] == [0] * 3
    assert sorted(world.runs) == sorted(report.id for report in reports)


@contextlib.contextmanager
def running_webhook(tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Retry-After", "120")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status = [], 200
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook():
    with running_webhook() as server:
        yield server


@pytest.mark.parametrize(
    ("variable", "says"),
    [
        ("HTTPS_PROXY=http://PROXY_ADDRESS", None),
        ("all_proxy=socks5://PROXY_ADDRESS", None),
        ("ALL_PROXY=socks://PROXY_ADDRESS", None),
        ("HTTPS_PROXY=gopher://PROXY_ADDRESS", "check HTTPS_PROXY"),
        ("SSL_CERT_FILE=/no/such.pem", "SSL_CERT_FILE must name"),
    ],
)
@pytest.mark.slow
def test_the_env_files_proxy_and_ca_are_used_or_explained(world, app, variable, says):
    certificate, tls = private_ca(world.root)
    with running_webhook(tls) as webhook, running_proxy() as proxy:
        variables = f"SSL_CERT_FILE={certificate}\n{variable.replace('PROXY_ADDRESS', proxy.address)}\n"
        world.config_file.with_name("env").write_text(variables)
        world.config(notify=f"jsons://127.0.0.1:{webhook.server_port}/")
        app.file()
        said = world.once().stderr
    assert says in said if says else (len(webhook.bodies), proxy.tunnels) == (1, 1)


@pytest.mark.slow
def test_retry_after_holds_back_everything_for_that_url(world, app, webhook):
    world.config_file.with_name("env").write_text("HOOK=hush-hush\n")
    world.config(notify=f"json://127.0.0.1:{webhook.server_port}/${{HOOK}}")
    webhook.status = 429
    app.file("first, @everyone")
    assert "notification-delayed" in world.once().stderr
    webhook.status = 200
    app.file("second")
    world.once()
    time_passes(world, 60)
    world.once()
    assert len(webhook.bodies) == 1
    assert "HTTP 429" in world.cli("status").stdout
    time_passes(world, 60)
    world.once()
    assert [body["message"][:5] for body in webhook.bodies] == ["first", "first", "secon"]
    assert "@everyone" not in webhook.bodies[0]["message"]
    assert b"hush" not in b"".join(contents(world.state).values())


def test_the_pause_comes_from_retry_after_or_doubles():
    now = time.mktime((2030, 1, 1, 0, 0, 0, 0, 0, 0)) - time.timezone
    headers = ("7", "Tue, 01 Jan 2030 00:05:00 GMT", "soon", "99999999")
    assert [retry_after(f"HTTP/1.1 429\r\nretry-after: {each}\r\n", now) for each in headers] == [7, 300, 60, 86400]
    assert retry_after("refused", now) is None
    assert [backoff(tries) for tries in (1, 2, 500)] == [2, 4, 3600]


@pytest.mark.slow
def test_the_users_own_secrets_are_neither_sent_nor_shown_and_an_unfilled_url_waits(world, app, webhook):
    world.config_file.with_name("env").write_text("DB_PASSWORD=correcthorse\n")
    world.config(notify=[f"json://127.0.0.1:{webhook.server_port}/{path}" for path in ("a", "${UNSET}")])
    app.file("login failed with correcthorse")
    assert "UNSET is not set" in world.once().stderr
    (body,) = webhook.bodies
    assert "login failed with [REDACTED]" in body["message"]
    assert "correcthorse" not in world.cli("list").stdout
