"""The part of GitHub's REST API that one pull request needs."""

import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from resolverd import redact
from resolverd.config.settings import GITHUB_TOKENS
from resolverd.fixes.remote.api import REQUEST_TIMEOUT, Api, ApiError, Body, json_body, text_in
from resolverd.util.process.capture import capture
from resolverd.util.process.environment import inherited

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PAGE_SIZE, _MAX_PAGES = 100, 100
# GitHub asks for this many seconds between requests that write.
_WRITE_GAP = 1
Item = dict[str, Any]
# By URL: the ETag, the next page, and a mark if this page is empty.
Pages = dict[str, list[str]]


def find_token(api_url: str, stop: threading.Event) -> str:
    token = next(filter(None, map(inherited(GITHUB_TOKENS).get, GITHUB_TOKENS)), "").strip()
    env = inherited(("GH_CONFIG_DIR", "GH_ENTERPRISE_TOKEN", "DBUS_SESSION_BUS_ADDRESS"))
    if not token and (gh := shutil.which("gh", path=env["PATH"])):
        # By host, or the token for github.com would be sent to whatever api_url names.
        host = (urlsplit(api_url).hostname or "").removeprefix("api.")
        argv = [gh, "auth", "token", "--hostname", host]
        done = capture(argv, cwd=Path("/"), env=env, stdin=b"", stop=stop, timeout=REQUEST_TIMEOUT)
        token = "" if done.returncode else done.stdout.decode("ascii", "ignore").strip()
    if not token:
        raise ApiError(401, "there is no GitHub token; put GITHUB_TOKEN in the env_file, or run `gh auth login`")
    redact.add_known_secrets([token])
    return token


class Github:
    _wrote_at = 0.0

    def __init__(self, api_url: str, token: str, repository: str) -> None:
        self._api, self._owner = Api(api_url, token, _HEADERS, heeds_reset=True), repository.partition("/")[0]
        self._repo = f"repos/{quote(repository)}"

    @property
    def spent_until(self) -> float:
        return self._api.spent_until

    def pulls_from(self, branch: str) -> list[Item]:
        """Returns the branch's pull requests, newest first."""
        query = urlencode({"head": f"{self._owner}:{branch}", "state": "all"})
        # A filter that is not understood is ignored, and then everybody's pull requests are listed.
        listed = self.items(f"pulls?{query}", {})
        ours = (pull for pull in listed if text_in(pull.get("head"), "ref") in ("", branch))
        return sorted(ours, key=lambda pull: -int(pull["number"]))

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
        return self._get_if_changed(path, dict, pages, path)

    def items(self, path: str, pages: Pages) -> Iterator[Item]:
        """Yields the items on each page that has changed since its ETag in `pages`, and updates `pages`."""
        url = first = f"{self._repo}/{path}{'&' if '?' in path else '?'}per_page={_PAGE_SIZE}"
        for number in range(1, _MAX_PAGES + 1):
            etag, following, *empty = pages.get(url, ["", ""])
            response = self._api.send("GET", url, etag=etag)
            # A full last page stays the same when a next one appears, and only the server knows how many fill one.
            may_hide_more = response.status_code == 304 and not following and not empty
            # The next page's ETag is kept under another name, since its items are not read here.
            beyond = f"{first}&page={number + 1}"
            if may_hide_more and bool(self._get_if_changed(beyond, list, pages, f"beyond {beyond}")):
                response = self._api.send("GET", url)
            if response.status_code != 304:
                found, following = json_body(response, list), response.links.get("next", {}).get("url", "")
                yield from (each for each in found if isinstance(each, dict))
                pages[url] = [response.headers.get("etag", ""), following, *([] if found else ["empty"])]
            if not (url := following):
                return

    def _get_if_changed(self, url: str, kind: type[Body], pages: Pages, name: str) -> Body | None:
        response = self._api.send("GET", url, etag=pages.get(name, [""])[0])
        if response.status_code == 304:
            return None
        body = json_body(response, kind)
        pages[name] = [response.headers.get("etag", "")]
        return body

    def may_write(self, user: str) -> bool | None:
        """Returns None if GitHub will not say, as it will not to a token whose own user cannot push."""
        # Not from a comment's `author_association`, which hides an organisation's private members.
        try:
            answer = self._api.send_for_object("GET", f"{self._repo}/collaborators/{quote(user, safe='')}/permission")
        except ApiError as error:
            if error.is_transient or error.status not in (403, 404):
                raise
            return None if error.status == 403 else False
        return answer.get("permission") in ("admin", "maintain", "write")

    def write(self, method: str, path: str, body: object) -> Item:
        time.sleep(min(max(Github._wrote_at + _WRITE_GAP - time.monotonic(), 0), _WRITE_GAP))
        try:
            return self._api.send_for_object(method, f"{self._repo}/{path}", body)
        finally:
            Github._wrote_at = time.monotonic()


def login_of(item: Item) -> str:
    """Returns the author's login, which is empty for a deleted account."""
    return text_in(item.get("user"), "login")
