"""Reads reviewers' requests from a pull request's comments, acknowledges each once, and posts our status."""

import functools
from collections.abc import Callable

from resolverd import log
from resolverd.fixes.remote import pr_text
from resolverd.fixes.remote.api import ApiError
from resolverd.fixes.remote.github import Github, Item, login_of
from resolverd.fixes.remote.pulls import ACCESS_HIDDEN, Pull, ReviewRequest
from resolverd.reports.report import short_hash

_LONGEST_REQUEST = 10_000
_NOT_STEERABLE = "a recipe made this, so there is nobody to ask"


class PullComments:
    def __init__(self, github: Github, pull: Pull, save: Callable[[], None]) -> None:
        self._github, self._pull, self._save = github, pull, save
        self._comments = f"issues/{pull.number}/comments"
        self._may_write = functools.cache(github.may_write)

    def read_requests(self) -> None:
        pull, found = self._pull, []
        # ETags are kept only once every comment behind them has been considered.
        pages = dict(pull.pages)
        lists = {
            "comment": self._comments,
            "inline": f"pulls/{pull.number}/comments",
            "review": f"pulls/{pull.number}/reviews",
        }
        for kind, path in lists.items():
            found += [(f"{kind}-{item.get('id')}", item) for item in self._github.items(path, pages)]
        for name, item in sorted(found, key=lambda pair: str(pair[1].get("created_at") or pair[1].get("submitted_at"))):
            text = pr_text.request_in(str(item.get("body") or ""))
            if text and name not in pull.judged and item.get("state") != "PENDING":
                self._consider(name, item, text)
        pull.pages = pages

    def acknowledge(self) -> None:
        pull = self._pull
        for request in (each for each in pull.requests if not each.is_acknowledged):
            mark = pr_text.acknowledgement_mark(request.id)
            if self._our_comment(mark):
                # If this record did not send it, an earlier record did, and has had the round too.
                request.is_done = request.is_done or not request.was_sent
            else:
                request.was_sent = True
                self._save()
                answer = "starting another round" if pull.is_steerable else _NOT_STEERABLE
                said = f"Seen, `{request.user}`: {answer}.\n\n{pr_text.safe_block(request.text[:500])}"
                self._post(f"{mark}\n{said}")
            request.is_acknowledged = True
            self._save()

    def post_status(self, text: str) -> None:
        pull, body = self._pull, f"{pr_text.STATUS_MARK}\n### resolverd\n\n{text}"
        if pull.posted == short_hash(text):
            return
        if not pull.status_comment and (earlier := self._our_comment(pr_text.STATUS_MARK)):
            pull.status_comment = int(earlier["id"])
        try:
            if pull.status_comment:
                self._github.write("PATCH", f"issues/comments/{pull.status_comment}", {"body": body})
        except ApiError as error:
            if error.status != 404:
                raise
            pull.status_comment = 0  # Somebody deleted it.
        if not pull.status_comment:
            pull.status_comment = int(self._post(body)["id"])
        pull.posted = short_hash(text)

    def _post(self, body: str) -> Item:
        comment = self._github.write("POST", self._comments, {"body": body})
        self._pull.commenter = login_of(comment)
        return comment

    def _consider(self, name: str, item: Item, text: str) -> None:
        may_write = self._may_write(user) if (user := login_of(item)) else False
        self._pull.judged.append(name)
        if may_write is None:
            self._pull.judged.append(ACCESS_HIDDEN)
            log.warning("review-request-ignored", url=self._pull.url, cause=pr_text.ACCESS_IS_HIDDEN)
        elif may_write:
            where = f"On {item['path']}:\n{str(item.get('diff_hunk') or '')[-2000:]}" if item.get("path") else ""
            request = ReviewRequest(name, user, text[:_LONGEST_REQUEST], where, is_done=not self._pull.is_steerable)
            self._pull.requests.append(request)

    def _our_comment(self, mark: str) -> Item | None:
        """Returns our comment with that mark. It is looked for before each post, since a reply can be lost."""
        # Anybody can copy a mark, so the author counts. An app is no collaborator, and a person may have opened the PR.
        ours = (self._pull.commenter, self._pull.author)
        for item in self._github.items(self._comments, {}):
            user = login_of(item)
            if str(item.get("body")).startswith(mark) and user and (user in ours or self._may_write(user)):
                return item
        return None
