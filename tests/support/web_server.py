"""A daemon that serves HTTP, and a browser for it."""

import contextlib
import shutil
import socket

import httpx
from playwright.sync_api import sync_playwright

from support.world import need


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class WebServer:
    """Starts a daemon with `http.listen` set, and sends it requests."""

    def __init__(self, world, **keys):
        self.world, port = world, free_port()
        world.config(http={"listen": f"127.0.0.1:{port}", "token_file": "token"} | keys)
        self.daemon, self.url = world.daemon(), f"http://127.0.0.1:{port}"
        self.token_file = world.config_file.with_name("token")
        self.token = self.token_file.read_text().strip()

    def request(self, method, path, *, token=True, headers=None, **options):
        headers = ({"Authorization": f"Bearer {self.token}"} if token else {}) | (headers or {})
        return httpx.request(method, self.url + path, headers=headers, timeout=60, trust_env=False, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, headers=None, **fields):
        return self.request("POST", "/report", json={"repo": "app", "error_message": "Stuck"} | fields, headers=headers)

    def link(self):
        return self.world.cli("ui", "--no-open").stdout.strip()


@contextlib.contextmanager
def browser(world):
    need(program := shutil.which("chromium") or shutil.which("google-chrome"), "chromium")
    only_loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=only_loopback, env=world.env)
        with contextlib.closing(chromium):
            yield chromium
