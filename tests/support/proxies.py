"""A proxy that speaks CONNECT and SOCKS5, and a private CA. Both are for loopback alone."""

import contextlib
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading

from support.world import need


def private_ca(folder):
    """Returns a certificate for 127.0.0.1 that is its own CA, and the context for a server that shows it."""
    need(shutil.which("openssl"), "openssl")
    certificate, key = folder / "ca.pem", folder / "ca.key"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        if (opening := client.recv(1 << 16)).startswith(b"\x05"):
            client.sendall(b"\x05\x00")
            port, granted = int.from_bytes(client.recv(1 << 16)[-2:]), b"\x05\x00\x00\x01" + bytes(6)
        else:
            port, granted = int(opening.split()[1].rpartition(b":")[2]), b"HTTP/1.1 200 OK\r\n\r\n"
        self.server.tunnels += 1
        with socket.create_connection(("127.0.0.1", port)) as target, contextlib.suppress(OSError):
            client.sendall(granted)
            while data := (source := select.select([client, target], [], [])[0][0]).recv(1 << 16):
                (target if source is client else client).sendall(data)


@contextlib.contextmanager
def running_proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as server:
        server.daemon_threads, server.tunnels, server.address = True, 0, f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
