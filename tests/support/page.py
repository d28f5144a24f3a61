"""The page open in a real browser, and ways to find things on it."""

import contextlib
import re

from playwright.sync_api import expect

from support.web_server import browser
from support.world import wait_for

expect.set_options(timeout=30_000)
PHONE = {"width": 375, "height": 700}


def serve_alone(world):
    """Starts `resolverd ui` with no daemon, and returns its link."""
    server = world.start("ui", "--no-open")
    return wait_for(lambda: re.search(r"http://\S+(?=\n)", server.log.read_text()))[0]


@contextlib.contextmanager
def opened(world, link=None, **options):
    """Yields the queue. A script's error fails the test."""
    link, errors = link or serve_alone(world), []
    with browser(world) as chromium:
        page = chromium.new_page(base_url=link.partition("/?")[0], **options)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        yield page
    assert errors == []


def rows(page, section="needs-you"):
    return page.locator(f"[data-row={section}]")


def row(page, text):
    return page.locator("[data-row]", has_text=text)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def state(page):
    return page.locator("#head .tag")


def file_failed(repo, message, reason="not-fixed", **fields):
    block = {"format": 1, "reason": reason} | fields.pop("resolver", {})
    return repo.file(message, resolution_status="failed", resolver=block, markdown=False, queue=False, **fields)


def await_refresh(page):
    """Returns once the page has shown an answer that it asked for after this call."""
    for _ in range(3):
        with page.expect_response(lambda response: "x-refresh" in response.request.headers):
            pass
