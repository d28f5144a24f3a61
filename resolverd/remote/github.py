"""The part of GitHub's REST API that one pull request needs."""

import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from resolverd import redact
from resolverd.config import GITHUB_TOKENS
from resolverd.process.capture import capture
from resolverd.process.environment import inherited
from resolverd.remote.api import Api, ApiError, parsed

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PAGE, _MOST_PAGES = 100, 100
# GitHub asks for this between requests that write.
_WRITE_GAP = 1
Item = dict[str, Any]
Pages = dict[str, list[str]]


def find_token(api_url: str, stop: threading.Event) -> str:
    token = next(filter(None, map(inherited(GITHUB_TOKENS).get, GITHUB_TOKENS)), "").strip()
    env = inherited(("GH_CONFIG_DIR", "GH_ENTERPRISE_TOKEN", "DBUS_SESSION_BUS_ADDRESS"))
    if not token and (gh := shutil.which("gh", path=env["PATH"])):
        # By host, or the token for github.com would be sent to whatever api_url names.
        host = (urlsplit(api_url).hostname or "").removeprefix("api.")
        done = capture([gh, "auth", "token", "--hostname", host], cwd=Path("/"), env=env, stdin=b"", stop=stop)
        token = "" if done.returncode else done.stdout.decode("ascii", "ignore").strip()
    if not token:
        raise ApiError(401, "there is no GitHub token; put GITHUB_TOKEN in the env_file, or run `gh auth login`")
    redact.know([token])
    return token


class Github:
    _wrote_at = 0.0

    def __init__(self, api_url: str, token: str, repository: str) -> None:
        self._api, self._owner = Api(api_url, token, _HEADERS), repository.partition("/")[0]
        self._repo = f"repos/{quote(repository)}"

    def pulls_from(self, branch: str) -> list[Item]:
        """The newest first."""
        query = urlencode({"head": f"{self._owner}:{branch}", "state": "all"})
        return sorted(self.items(f"pulls?{query}", {}), key=lambda pull: -int(pull["number"]))

    def open_pull(self, *, title: str, body: str, head: str, base: str) -> Item:
        try:
            return self.write("POST", "pulls", {"title": title, "body": body, "head": head, "base": base})
        except ApiError as error:
            # It may exist already, and the refusal does not give its number.
            opened = [pull for pull in self.pulls_from(head) if pull["state"] == "open"] if error.status == 422 else []
            if not opened:
                raise
            return opened[0]

    def pull_if_changed(self, number: int, pages: Pages) -> Item | None:
        path = f"{self._repo}/pulls/{number}"
        response = self._api.send("GET", path, etag=pages.get(path, [""])[0])
        if response.status_code == 304:
            return None
        pages[path] = [response.headers.get("etag", ""), ""]
        return dict(parsed(response, dict))

    def items(self, path: str, pages: Pages) -> Iterator[Item]:
        """Those on the pages that have changed since `pages` was last given."""
        url, size = f"{self._repo}/{path}{'&' if '?' in path else '?'}per_page={_PAGE}", _PAGE
        for _ in range(_MOST_PAGES):
            etag, following = pages.get(url, ["", ""])
            response = self._api.send("GET", url, etag=etag)
            following = response.links.get("next", {}).get("url") or (following if response.status_code == 304 else "")
            if response.status_code != 304:
                found = parsed(response, list)
                size = len(found) if following else size
                # A full last page stays the same when a next one appears, so its ETag would hide that.
                etag = response.headers.get("etag", "") if following or len(found) < size else ""
                yield from (each for each in found if isinstance(each, dict))
            pages[url] = [etag, following]
            if not (url := following):
                return

    def may_write(self, user: str) -> bool:
        """Asked outright, since `author_association` hides an organisation's private members."""
        try:
            answer = self._api.ask("GET", f"{self._repo}/collaborators/{quote(user, safe='')}/permission")
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return answer.get("permission") in ("admin", "maintain", "write")

    def write(self, method: str, path: str, body: object) -> Item:
        time.sleep(min(max(Github._wrote_at + _WRITE_GAP - time.monotonic(), 0), _WRITE_GAP))
        try:
            return self._api.ask(method, f"{self._repo}/{path}", body)
        finally:
            Github._wrote_at = time.monotonic()


def login_of(item: Item) -> str:
    """Empty for a deleted account."""
    user = item.get("user")
    return str(user.get("login") or "") if isinstance(user, dict) else ""
