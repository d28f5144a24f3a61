"""Stand-ins for Cursor's Cloud Agents API and GitHub's, over real HTTP on loopback, around a real bare repo."""

import hashlib
import http.server
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlencode, urlsplit

from support.world import Repo

KEY, GITHUB_TOKEN = "cursor-key-for-tests", "github-token-for-tests"


def with_origin(world, repo, branch="main"):
    """Gives the repo an origin with a GitHub URL that git maps to a bare repo on disk, and returns that repo."""
    bare = Repo(world, world.root / "remote/acme/shop.git")
    bare.path.mkdir(parents=True)
    bare.sh("git init -q --bare --initial-branch=main")
    repo.sh(f"git config --global url.{world.root}/remote/.insteadOf git@github.com:")
    repo.sh(f"git remote add origin git@github.com:acme/shop.git; git push -qu origin {branch}")
    return bare


def push_from_elsewhere(bare, start, branch, script):
    publish = f"git add -A; git commit -qm Work; git push -q origin HEAD:refs/heads/{branch}"
    clone = f"{bare.world.root}/clone-{next(Service.numbers)}"
    bare.sh(f"git clone -q -b {start} . {clone}; cd {clone}\n{script}\n{publish}")


def has_branch(bare, name):
    return not bare.run(f"git rev-parse --verify refs/heads/{name}").returncode


@dataclass
class Fault:
    """A reply that replaces the next ones to matching requests. With no status, the connection is dropped."""

    request: str
    status: int | None = None
    body: object = None
    headers: dict = field(default_factory=dict)
    times: int = 1
    takes_effect: bool = False


@dataclass
class Delay:
    """Keeps the next matching request waiting, before it has any effect, until `over` is set."""

    request: str
    begun: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)


class Service:
    numbers = itertools.count(1)
    token, bad_token = "", {}

    def __init__(self, bare, tls=None):
        self.bare, self.faults, self.requests, self.lock = bare, [], [], threading.RLock()
        service, self._delays = self, []

        class Handler(http.server.BaseHTTPRequestHandler):
            def serve(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "null")
                for delay in service._delays:
                    if not delay.begun.is_set() and re.search(delay.request, f"{self.command} {self.path}"):
                        delay.begun.set()
                        delay.over.wait()
                with service.lock:
                    status, reply, headers = service.answer(self.command, self.path, body, self.headers)
                    service.requests.append((f"{self.command} {urlsplit(self.path).path}", status))
                if status:
                    data = b"" if status == 304 else reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                    self.send_response_only(status)
                    for name, value in {
                        "Date": self.date_time_string(),
                        **headers,
                        "Content-Length": len(data),
                    }.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            do_GET = do_POST = do_PATCH = serve

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        for delay in self._delays:
            delay.over.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, *arguments, **options):
        self.faults.append(Fault(*arguments, **options))

    def delay(self, request):
        self._delays.append(Delay(request))
        return self._delays[-1]

    def count(self, pattern, status=None):
        return sum(bool(re.search(pattern, line)) and status in (None, got) for line, got in self.requests)

    def answer(self, method, target, body, headers):
        parts = urlsplit(target)
        line, query = f"{method} {parts.path}", {key: values[0] for key, values in parse_qs(parts.query).items()}
        if headers.get("Authorization") != f"Bearer {self.token}":
            return 401, self.bad_token, {}
        if fault := next((each for each in self.faults if each.times and re.search(each.request, line)), None):
            fault.times -= 1
            if fault.takes_effect:
                self.route(line, query, body)
            return fault.status, fault.body, fault.headers
        return self.finish(method, headers, *(*self.route(line, query, body), {})[:3])

    def finish(self, method, asked, status, reply, headers):
        return status, reply, headers


def error_reply(status, code, message=None):
    return status, {"error": {"code": code, "message": message or code.replace("_", " ")}}


def unseen_branch(branch="main"):
    """What Cursor says of a branch that is not there, of a repo that it may not read, and now and then of any."""
    said = f"Failed to verify existence of branch '{branch}' in repository acme/shop."
    return error_reply(400, "validation_error", said)


class CursorCloud(Service):
    token, bad_token = KEY, {"code": "error", "message": "Invalid User API Key"}

    def __init__(self, bare, tls=None):
        super().__init__(bare, tls)
        self.agents = {}
        # For each round: a shell script for its clone, or None. A run stays live while `holding` is a status.
        self.scripts, self.holding, self.ending, self.result = [], None, "FINISHED", "It added instead of multiplying."
        # What each run is charged. None: the account is not in the early access to usage.
        self.cents = None

    @property
    def runs(self):
        return [run for agent in self.agents.values() for run in agent["runs"]]

    def route(self, line, query, body):
        if line == "POST /v1/agents":
            if not re.fullmatch(r"bc-[0-9a-f-]{36}", body["agentId"]) or body.get("workOnCurrentBranch"):
                return error_reply(400, "validation_error")
            if body["agentId"] in self.agents:
                return error_reply(409, "agent_id_conflict")
            url, ref = body["repos"][0]["url"], body["repos"][0]["startingRef"]
            if url != "https://github.com/acme/shop" or not has_branch(self.bare, ref):
                return unseen_branch(ref)
            agent = self.agents[body["agentId"]] = {
                "id": body["agentId"],
                "status": "ACTIVE",
                "runs": [],
                "asked": body,
            }
            return 201, {"run": self._start(agent, body), "agent": self._as_json(agent)}
        method, name, rest = re.fullmatch(r"(\w+) /v1/agents/([^/]+)(.*)", line).groups()
        if not (agent := self.agents.get(name)):
            return error_reply(404, "agent_not_found")
        run = next((each for each in agent["runs"] if rest.removesuffix("/cancel") == f"/runs/{each['id']}"), None)
        is_live = bool(agent["runs"]) and "result" not in agent["runs"][-1]
        match method, rest:
            case "GET", "":
                return 200, self._as_json(agent)
            case "GET", "/runs":
                return 200, {"items": agent["runs"][::-1]}
            case "GET", "/usage":
                return error_reply(403, "feature_unavailable") if self.cents is None else (200, self._usage(agent))
            case "POST", "/runs" if agent["status"] == "ARCHIVED":
                return error_reply(409, "agent_archived")
            case "POST", "/runs":
                return error_reply(409, "agent_busy") if is_live else (201, {"run": self._start(agent, body)})
            case "POST", "/archive":
                agent["status"] = "ARCHIVED"
                return 200, {"id": name}
            case "POST", _ if run:
                if not is_live:
                    return error_reply(409, "run_not_cancellable")
                run |= {"status": "CANCELLED", "result": ""}
                return 200, {"id": run["id"]}
            case "GET", _ if run:
                return 200, run if "result" in run else self._progress(agent, run)
        return error_reply(404, "run_not_found")

    def _as_json(self, agent):
        return {
            "id": agent["id"],
            "url": f"https://cursor.example/{agent['id']}",
            "latestRunId": agent["runs"][-1]["id"],
        }

    def _usage(self, agent):
        def cost(runs):
            return {"rawCostCents": 1.5 * self.cents * runs, "chargedCents": self.cents * runs}

        runs = [{"id": run["id"], "usage": {"totalTokens": 900}, "cost": cost(1)} for run in agent["runs"]]
        return {"totalUsage": {"totalTokens": 900 * len(runs)}, "cost": cost(len(runs)), "runs": runs}

    def _start(self, agent, body):
        agent["runs"].append(
            {"id": f"run-{next(self.numbers)}", "status": "CREATING", "prompt": body["prompt"]["text"]}
        )
        return agent["runs"][-1]

    def _progress(self, agent, run):
        if self.holding:
            return run | {"status": self.holding}
        branch, number = f"cursor/{agent['id'][-6:]}", len(agent["runs"]) - 1
        if number < len(self.scripts) and self.scripts[number]:
            start = branch if has_branch(self.bare, branch) else agent["asked"]["repos"][0]["startingRef"]
            push_from_elsewhere(self.bare, start, branch, self.scripts[number])
        # The live service names a branch even for a run that called no tool.
        run |= {"git": {"branches": [{"repoUrl": "github.com/acme/shop", "branch": branch}]}}
        run |= {"status": self.ending, "result": self.result}
        return run


class GitHub(Service):
    token, bad_token = GITHUB_TOKEN, {"message": "Bad credentials", "status": "401"}

    def __init__(self, bare, tls=None):
        super().__init__(bare, tls)
        self.pulls, self.lists, self.page_size = [], {}, 100
        # The token is bot's.
        self.permissions = {"bot": "write", "ann": "admin", "eve": "read"}
        self.remaining, self.reset = 5000, int(time.time()) + 3600

    def answer(self, *request):
        if self.remaining:
            status, reply, headers = super().answer(*request)
            self.remaining -= status != 304
        else:
            status, reply, headers = 403, {"message": "API rate limit exceeded for user ID 1."}, {}
        limits = {"x-ratelimit-limit": 5000, "x-ratelimit-remaining": self.remaining, "x-ratelimit-reset": self.reset}
        return status, reply, limits | headers

    def finish(self, method, asked, status, reply, headers):
        if (method, status) != ("GET", 200):
            return status, reply, headers
        # It differs from token to token, and does not cover the links to other pages.
        etag = f'W/"{hashlib.sha256(json.dumps([self.token, reply]).encode()).hexdigest()}"'
        return (
            (304, None, {"ETag": etag})
            if asked.get("If-None-Match") == etag
            else (200, reply, headers | {"ETag": etag})
        )

    def say(self, user, body, where="issues/1/comments", **fields):
        item = {"id": next(self.numbers), "user": user and {"login": user}, "body": body, **fields}
        with self.lock:
            self.lists.setdefault(where, []).append(item)
        return item

    def bot_comments(self, kind):
        comments = self.lists.get("issues/1/comments", [])
        return [
            each["body"] for each in comments if each["user"] == {"login": "bot"} and f":{kind}" in each["body"][:30]
        ]

    def route(self, line, query, body):
        method, path = re.fullmatch(r"(\w+) /(?:repos/acme/shop|repositories/7)/(.*)", line).groups()
        match method, path.split("/"):
            case "GET", ["pulls"]:
                return self._page(
                    path, query, [each for each in self.pulls if f"acme:{each['branch']}" == query["head"]]
                )
            case "POST", ["pulls"]:
                return self._open(body)
            case "GET", ["pulls", number]:
                return 200, self.pulls[int(number) - 1]
            case "GET", ["collaborators", _, "permission"] if self.permissions["bot"] == "read":
                return 403, {"message": "Must have push access to view collaborator permission."}
            case "GET", ["collaborators", user, "permission"] if user in self.permissions:
                return 200, {"permission": self.permissions[user]}
            case "GET", ["issues" | "pulls", _, "comments" | "reviews"]:
                return self._page(path, query, self.lists.get(path, []))
            case "POST", ["issues", _, "comments"]:
                return 201, self.say("bot", body["body"], path)
            case "PATCH", ["issues", "comments", number]:
                for item in (item for items in self.lists.values() for item in items if item["id"] == int(number)):
                    item["body"] = body["body"]
                    return 200, item
        return 404, {"message": "Not Found"}

    def _open(self, body):
        exists = any(each["branch"] == body["head"] and each["state"] == "open" for each in self.pulls)
        if exists or not has_branch(self.bare, body["head"]):
            errors = [{"resource": "PullRequest", "code": "custom", "message": "A pull request already exists for it"}]
            return 422, {"message": "Validation Failed", "errors": errors if exists else [{"code": "invalid"}]}
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "state": "open",
            "merged_at": None,
            "head": {"ref": body["head"]},
            "user": {"login": "bot"},
            "html_url": f"https://github.example/pull/{number}",
        }
        self.pulls.append(pull | {"branch": body["head"], "asked": body})
        return 201, self.pulls[-1]

    def _page(self, path, query, items):
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), self.page_size)
        last = -(-len(items) // size)
        pages = ({"prev": page - 1, "first": 1} if page > 1 else {}) | (
            {"next": page + 1, "last": last} if page < last else {}
        )
        # The links name the repository by its id.
        links = ", ".join(
            f'<{self.url}/repositories/7/{path}?{urlencode(query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
        )
        return 200, items[(page - 1) * size : page * size], {"Link": links} if links else {}
