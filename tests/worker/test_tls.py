"""The development server has no TLS, so a proxy in front of it demands a certificate."""

import contextlib
import select
import shutil
import socket
import socketserver
import ssl
import threading

import pytest
from support.shop import MEND, make_shop, report_test_failure
from support.team import closed_port
from support.world import Repo, need

KEY = "made-up-api-key-1234"


def make_certificates(world):
    need(shutil.which("openssl"), "openssl")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:temporal.test"
    steps = [f"{new} -subj /CN=ca -keyout ca.key -out ca.pem"]
    steps += [f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {signed}" for name in ("server", "client")]
    Repo(world, world.root).sh("; ".join(steps))


@contextlib.contextmanager
def tls_proxy(folder, port):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as near,
                socket.create_connection(("127.0.0.1", port)) as far,
            ):
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                    (far if ready is near else near).sendall(data)

    class Proxy(socketserver.ThreadingTCPServer):
        daemon_threads = True

    with Proxy(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


@pytest.mark.slow
def test_home_and_a_worker_connect_with_a_certificate_and_a_key(world, team):
    make_certificates(world)
    shop = team.share(make_shop(world))
    with tls_proxy(world.root, team.server.port) as address:
        trusting = team.temporal | {
            "address": address,
            "ca_file": str(world.root / "ca.pem"),
            "server_name": "temporal.test",
        }
        world.config(temporal=trusting)
        assert "Temporal server" in world.cli("doctor", code=1).stdout

        own = {"cert_file": str(world.root / "client.pem"), "key_file": str(world.root / "client.key")}
        world.config(temporal=trusting | own)
        machine = team.machine(
            "one", shop, temporal=trusting | own, fix_feature_bug=f'test -z "$TEMPORAL_API_KEY"; {MEND}'
        )
        for each in (world, machine):
            each.env["TEMPORAL_API_KEY"] = KEY
        team.start(machine)
        report = report_test_failure(shop)
        world.once()
    assert report.status == "resolved", report.notes
    assert "on the worker one" in report.notes


def test_the_key_is_not_sent_to_another_host_in_the_clear(world):
    world.env["TEMPORAL_API_KEY"] = KEY
    with closed_port() as port:
        # It does not count as loopback, yet a call that slipped through would stay on this machine.
        world.config(temporal={"address": f"0.0.0.0:{port}", "tls": False})
        assert "in the clear" in world.cli("doctor", code=1).stdout
