"""Stand-ins for Cursor's Cloud Agents API and GitHub's, over real HTTP on loopback, around a real bare repo."""

import hashlib
import http.server
import itertools
import json
import re
import threading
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


@dataclass
class Fault:
    """A reply that replaces the next ones to matching requests. With no status, the connection is dropped."""

    request: str
    status: int | None = None
    body: object = None
    headers: dict = field(default_factory=dict)
    times: int = 1
    takes_effect: bool = False


class Service:
    numbers = itertools.count(1)
    token = ""

    def __init__(self, bare):
        self.bare, self.faults, self.requests, self.lock = bare, [], [], threading.RLock()
        service = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def serve(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "null")
                with service.lock:
                    status, reply, headers = service.answer(self.command, self.path, body, self.headers)
                    service.requests.append((f"{self.command} {urlsplit(self.path).path}", status))
                if status:
                    data = b"" if status == 304 else reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(data)}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            do_GET = do_POST = do_PATCH = serve

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, *arguments, **options):
        self.faults.append(Fault(*arguments, **options))

    def count(self, pattern, status=None):
        return sum(bool(re.search(pattern, line)) and status in (None, got) for line, got in self.requests)

    def answer(self, method, target, body, headers):
        parts = urlsplit(target)
        line, query = f"{method} {parts.path}", {key: values[0] for key, values in parse_qs(parts.query).items()}
        if headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {"code": "error", "message": "Invalid User API Key"}, {}
        if fault := next((each for each in self.faults if each.times and re.search(each.request, line)), None):
            fault.times -= 1
            if fault.takes_effect:
                self.route(line, query, body)
            return fault.status, fault.body, fault.headers
        status, reply, extra = (*self.route(line, query, body), {})[:3]
        if method == "GET" and status == 200:
            extra["ETag"] = f'"{hashlib.sha256(json.dumps(reply).encode()).hexdigest()}"'
            if headers.get("If-None-Match") == extra["ETag"]:
                return 304, None, {}
        return status, reply, extra


def error_reply(status, code):
    return status, {"error": {"code": code, "message": code.replace("_", " ")}}


class CursorCloud(Service):
    token = KEY

    def __init__(self, bare):
        super().__init__(bare)
        self.agents = {}
        # For each round: a shell script for its clone. A run stays live while `holding` is a status.
        self.scripts, self.holding, self.ending, self.result = [], None, "FINISHED", "It added instead of multiplying."

    @property
    def runs(self):
        return [run for agent in self.agents.values() for run in agent["runs"]]

    def route(self, line, query, body):
        if line == "POST /v1/agents":
            if not re.fullmatch(r"bc-[0-9a-f-]{36}", body["agentId"]) or body.get("workOnCurrentBranch"):
                return error_reply(400, "validation_error")
            if body["agentId"] in self.agents:
                return error_reply(409, "agent_id_conflict")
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

    def _start(self, agent, body):
        agent["runs"].append(
            {"id": f"run-{next(self.numbers)}", "status": "CREATING", "prompt": body["prompt"]["text"]}
        )
        return agent["runs"][-1]

    def _progress(self, agent, run):
        if self.holding:
            return run | {"status": self.holding}
        branch, number = f"cursor/{agent['id'][-6:]}", len(agent["runs"]) - 1
        if number < len(self.scripts):
            start = branch if number else agent["asked"]["repos"][0]["startingRef"]
            push_from_elsewhere(self.bare, start, branch, self.scripts[number])
        run |= {"git": {"branches": [{"repoUrl": "github.com/acme/shop", "branch": branch}]}} if self.scripts else {}
        run |= {"status": self.ending, "result": self.result}
        return run


class GitHub(Service):
    token = GITHUB_TOKEN

    def __init__(self, bare):
        super().__init__(bare)
        self.pulls, self.lists, self.page_size = [], {}, 100
        self.permissions = {"bot": "write", "ann": "admin", "eve": "read"}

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
        method, path = re.fullmatch(r"(\w+) /repos/acme/shop/(.*)", line).groups()
        match method, path.split("/"):
            case "GET", ["pulls"]:
                return self._page(
                    path, query, [each for each in self.pulls if f"acme:{each['branch']}" == query["head"]]
                )
            case "POST", ["pulls"]:
                return self._open(body)
            case "GET", ["pulls", number]:
                return 200, self.pulls[int(number) - 1]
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
        if exists or self.bare.run(f"git rev-parse --verify refs/heads/{body['head']}").returncode:
            errors = [{"resource": "PullRequest", "code": "custom", "message": "A pull request already exists for it"}]
            return 422, {"message": "Validation Failed", "errors": errors if exists else [{"code": "invalid"}]}
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "state": "open",
            "user": {"login": "bot"},
            "html_url": f"https://github.example/pull/{number}",
        }
        self.pulls.append(pull | {"branch": body["head"], "asked": body})
        return 201, self.pulls[-1]

    def _page(self, path, query, items):
        page = int(query.get("page", 1))
        following = f'<{self.url}/repos/acme/shop/{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        has_more = len(items) > page * self.page_size
        return 200, items[(page - 1) * self.page_size : page * self.page_size], {"Link": following} if has_more else {}
