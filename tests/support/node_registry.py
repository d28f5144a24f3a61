"""An npm registry on loopback, with the few small packages that the Node recipes are tried on."""

import base64
import contextlib
import hashlib
import io
import json
import platform
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
OURS, FOREIGN = f"packer-{sys.platform}-{ARCH}", "packer-win32-ia32"
# It registers as Node's own macro does, so that no headers have to be downloaded.
ADDON = """
struct module { int abi; unsigned flags; void *dso; const char *file; void *a, *b; const char *name; void *c, *d; };
extern void node_module_register(void *);
static void start(void) {}
static struct module self = {ABI, 0, 0, "addon.c", 0, start, "addon", 0, 0};
__attribute__((constructor)) static void enter(void) { node_module_register(&self); }
"""
LINK = "-undefined dynamic_lookup" if sys.platform == "darwin" else ""
COMPILE = f"rm -f addon.node; cc -shared -fPIC {LINK} -DABI=${{ABI:-$(node -p process.versions.modules)}} addon.c"
PACKER = """const name = `packer-${process.platform}-${process.arch}`;
try { require(name); } catch { throw new Error(`Cannot find module ${name}. npm has a bug related to optional deps`); }
"""
PRISMA_CLIENT = """try { module.exports = require('.prisma/client'); } catch {
  exports.PrismaClient = class { constructor() { throw new Error('@prisma/client did not initialize yet.'); } };
}"""
PRISMA = """#!/bin/sh
[ "$*" = generate ] && mkdir -p node_modules/.prisma/client &&
echo 'exports.PrismaClient = class {}; exports.Prisma = {ModelName: {}}' > node_modules/.prisma/client/index.js
"""
PACKAGES = [
    ({"name": "greet", "version": "1.0.0"}, {"index.js": "exports.hello = 1;"}),
    ({"name": "greet", "version": "2.0.0"}, {"index.js": "exports.hello = 1; exports.wave = 2;"}),
    ({"name": "shout", "version": "1.0.0", "bin": {"shout": "cli.js"}}, {"cli.js": "#!/usr/bin/env node\n"}),
    (
        {"name": "addon", "version": "1.0.0", "main": "addon.node", "scripts": {"install": "sh build.sh"}},
        {"addon.c": ADDON, "build.sh": f"{COMPILE} -o addon.node"},
    ),
    (
        {"name": "packer", "version": "1.0.0", "optionalDependencies": {OURS: "1.0.0", FOREIGN: "1.0.0"}},
        {"index.js": PACKER},
    ),
    ({"name": OURS, "version": "1.0.0", "os": [sys.platform], "cpu": [ARCH]}, {"index.js": ""}),
    ({"name": FOREIGN, "version": "1.0.0", "os": ["win32"], "cpu": ["ia32"]}, {"index.js": ""}),
    ({"name": "@prisma/client", "version": "1.0.0"}, {"index.js": PRISMA_CLIENT}),
    ({"name": "prisma", "version": "1.0.0", "bin": {"prisma": "cli.sh"}}, {"cli.sh": PRISMA}),
]


def _tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@contextlib.contextmanager
def serving():
    pages, listings = {}, {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = pages.get(unquote(self.path))
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for manifest, files in PACKAGES:
            name, version = manifest["name"], manifest["version"]
            path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
            pages[path] = data = _tarball(files | {"package.json": json.dumps(manifest)})
            integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
            dist = {"tarball": url + path, "integrity": integrity, "shasum": hashlib.sha1(data).hexdigest()}
            listing = listings.setdefault(name, {"name": name, "versions": {}, "time": {}})
            listing["versions"][version] = manifest | {"dist": dist}
            listing["time"][version] = "2020-01-01T00:00:00Z"
            pages[f"/{name}"] = json.dumps(listing | {"dist-tags": {"latest": version}}).encode()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()
