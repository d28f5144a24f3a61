"""resolverd's own requests, behind a proxy and a private CA."""

import socket
import threading

import pytest
from support.proxies import private_ca, running_proxy
from support.services import KEY, CursorCloud, with_origin
from support.shop import MEND, make_shop, report_test_failure

from resolverd.fixes.remote.api import Api, ApiError
from resolverd.util.network import proxy_for
from resolverd.util.process.environment import use_env_file


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return private_ca(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def proxy():
    with running_proxy() as server:
        yield server


@pytest.fixture
def ask(ca, monkeypatch):
    """Asks a service that has TLS for an agent that it lacks, with these variables in the env_file."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    service = CursorCloud(None, ca[1])

    def error_with(**variables):
        use_env_file({"SSL_CERT_FILE": str(ca[0])} | variables)
        with pytest.raises(ApiError) as raised:
            Api(service.url, KEY).send("GET", "v1/agents/none")
        return raised.value

    yield error_with
    use_env_file({})
    service.close()


@pytest.mark.parametrize(
    ("name", "scheme"),
    [("HTTPS_PROXY", "http://"), ("https_proxy", ""), ("all_proxy", "socks5://"), ("ALL_PROXY", "socks://")],
)
def test_the_env_files_proxy_is_used(ask, proxy, name, scheme):
    assert (ask(**{name: scheme + proxy.address}).code, proxy.tunnels) == ("agent_not_found", 1)
    assert (ask(**{name: scheme + proxy.address}, NO_PROXY="127.0.0.1").code, proxy.tunnels) == ("agent_not_found", 1)


@pytest.mark.parametrize(
    ("variables", "says"),
    [
        ({"HTTPS_PROXY": "socks4://ann:hush@127.0.0.1:1"}, "check HTTPS_PROXY"),
        ({"HTTPS_PROXY": "http://ann:hush@127.0.0.1:port"}, "check HTTPS_PROXY"),
        ({"SSL_CERT_FILE": "/no/such.pem"}, "/no/such.pem: No such file"),
        ({"SSL_CERT_FILE": __file__}, "SSL_CERT_FILE must name"),
        ({"SSL_CERT_FILE": ""}, "SSL_CERT_FILE must name"),
    ],
)
def test_a_wrong_setting_is_explained(ask, variables, says):
    error = ask(**variables)
    assert says in str(error)
    assert "hush" not in str(error)
    assert not error.is_uncertain


def test_a_socks_proxy_that_speaks_something_else_is_explained(ask):
    def answer():
        with server.accept()[0] as client:
            client.recv(99)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        error = ask(ALL_PROXY=f"socks5://127.0.0.1:{server.getsockname()[1]}")
    assert ("does not answer as SOCKS5" in str(error), error.is_uncertain) == (True, False)


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({"https_proxy": "http://a", "HTTPS_PROXY": "http://b", "all_proxy": "socks5://c"}, "http://a"),
        ({"HTTP_PROXY": "http://a"}, None),
        ({"HTTPS_PROXY": "http://a", "no_proxy": "localhost, .acme.example"}, None),
        ({"HTTPS_PROXY": "http://a", "no_proxy": "localhost,*"}, None),
        ({"HTTPS_PROXY": "http://a", "no_proxy": "me.example"}, "http://a"),
    ],
)
def test_which_proxy(variables, chosen):
    assert proxy_for("https://api.acme.example/v1", variables) == chosen


@pytest.mark.slow
def test_a_cloud_fix_fails_at_once_on_a_wrong_proxy_and_goes_through_a_right_one(world, ca, proxy):
    shop, env_file = make_shop(world), world.config_file.with_name("env")
    cloud = CursorCloud(with_origin(world, shop), ca[1])
    cloud.scripts, report = [MEND], report_test_failure(shop)
    world.config(agent={"preset": "cursor-cloud", "api_url": cloud.url, "poll_interval": 0.02})
    env_file.write_text(f"CURSOR_API_KEY={KEY}\nSSL_CERT_FILE={ca[0]}\nHTTPS_PROXY=socks4://{proxy.address}\n")
    world.once()
    assert (report.block["reason"], "check HTTPS_PROXY" in report.notes) == ("unavailable", True)
    env_file.write_text(env_file.read_text().replace("socks4", "socks5"))
    world.cli("resume")
    world.once()
    cloud.close()
    assert (report.status, proxy.tunnels) == ("resolved", len(cloud.requests))
