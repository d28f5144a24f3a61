"""The page, in a real browser."""

import contextlib
import os
import re

import httpx
import pytest
from playwright.sync_api import expect
from support.shop import BROKEN, MEND, MENDED, hook, make_shop, source
from support.web_server import WebServer, browser
from support.world import TOKEN, wait_for

from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.operations import report_index
from resolverd.web.context import WebContext

expect.set_options(timeout=30_000)


@pytest.mark.slow
def test_a_report_is_seen_to_resolve_without_a_reload_and_is_undone_by_keyboard(world):
    shop = make_shop(world)
    hook(world, f"echo 'looking at total()'; {world.await_gate}; {MEND}")
    server, complaints = WebServer(world), []
    with browser(world) as chromium:
        page = chromium.new_page(viewport={"width": 375, "height": 700})
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(server.link())
        assert page.url == f"{server.url}/"
        assert server.token not in str(page.context.cookies())
        expect(page.get_by_text("No reports yet")).to_be_visible()
        server.post(repo="shop", error_message="AssertionError: 7 != 12", answer_wait_ms=0)
        page.get_by_role("link", name="7 != 12").press("Enter")
        expect(page.locator("#log")).to_contain_text("looking at total()")
        page.evaluate("window.neverReloaded = true")
        world.gate.touch()
        expect(page.locator("#head .tag")).to_have_text("resolved")
        assert page.evaluate("window.neverReloaded")
        assert source(shop) == MENDED
        expect(page.locator("#pane-failing")).to_contain_text("7 != 12")
        expect(page.locator("#pane-passing")).to_contain_text("OK")
        expect(page.locator("#diff .added")).to_contain_text("price * count")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.get_by_role("button", name="Undo").press("Enter")
        expect(page.get_by_text("Took the fix back")).to_be_visible()
        assert source(shop) == BROKEN
        world.gate.unlink()
        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#head .tag")).to_have_text("running")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#head .tag")).to_have_text("cancelled")
        page.get_by_role("link", name="Trends").click()
        expect(page.get_by_role("img", name=re.compile("Reports a day: .*, 1"))).to_be_visible()
    assert complaints == []


def session(link):
    client = httpx.Client(follow_redirects=True, trust_env=False, base_url=link.partition("/?")[0])
    assert client.get(link).status_code == 200
    return client


@pytest.mark.slow
def test_buttons_refuse_other_sites(world, app):
    report = app.file(resolution_status="failed", resolution_notes="No.")
    world.cli("pause")
    with contextlib.closing(session(WebServer(world).link())) as client:
        page = client.get(f"/r/{report.id}")
        action, key = re.search(r'action="(.*/retry)">\s*<input .* value="(\w+)"', page.text).groups()
        tries = [
            client.post(action),
            client.post(action, data={"key": key}, headers={"Origin": "http://127.0.0.1:1"}),
            client.post(action, data={"key": key}, headers={"Sec-Fetch-Site": "same-site"}),
            client.get(action),
            client.post("/report", json={"repo": "app", "error_message": "x"}),
        ]
        assert [each.status_code for each in tries] == [403, 403, 403, 405, 401]
        assert report.status == "failed"
        assert "nothing to undo" in client.post(action.replace("retry", "undo"), data={"key": key}).text
        assert client.post(action, data={"key": key}).status_code == 200
        assert report.status == "pending"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_ui_serves_by_itself_and_report_text_stays_text(world, app):
    hostile = f'<script>alert(1)</script>"><img src=x> \u202e \ud800 {TOKEN}'
    texts = {
        "stack_trace": hostile,
        "resolution_notes": hostile,
        "resolver": {"playbook": "<img>", "reason": '"><img>'},
    }
    failed = app.file(hostile, error_id="<img>", resolution_status="failed", markdown=False, **texts)
    for number in range(130):
        app.file(
            f"Old '{chr(97 + number % 26)}{chr(97 + number // 26)}'",
            place="resolved",
            resolution_status="resolved",
            markdown=False,
        )
    app.file("Waiting")
    world.env["BROWSER"] = str(world.tool("browser", f'echo "$1" > {world.trail}'))
    server = world.start("ui")
    with contextlib.closing(session(wait_for(lambda: world.runs)[0])) as client:
        queue = client.get("/").text
        pages = [queue, *(client.get(path).text for path in (f"/r/{failed.id}", "/trends", "/?q=<img"))]
        assert not [text for text in pages if re.search(f'<script>|<img(?! src="/static)|\u202e|{TOKEN}', text)]
        assert "&lt;script&gt;" in pages[1]
        assert "No daemon is running" in queue
        assert queue.index("Needs you") < queue.index(">Waiting ") < queue.index(">Resolved ")
        assert client.get("/?show=resolved&page=2").text.count(">Old ") == 30
    assert server.stop() == 0


def context_in(world):
    world.config(state_dir=str(world.state))
    setup = Setup(load_config(str(world.config_file)), [each["path"] for each in world.settings["repos"]])
    return WebContext(lambda: setup, is_daemon=False)


def test_many_failures_are_read_again_when_their_folder_changes(world, app, monkeypatch):
    failed, context = app.file(resolution_status="failed"), context_in(world)
    for name, value in {"_MANY_REPORTS": 1, "_SWEEP_SECONDS": 1e9, "is_recent": lambda stamp: False}.items():
        monkeypatch.setattr(report_index, name, value)
    rows = context.rows()
    with monkeypatch.context() as patch:
        patch.setattr(report_index, "_row", None)
        assert context.rows() == rows
    failed.edit(resolution_status="pending")
    os.utime(failed.pending.parent, (1, 1))  # The disk's clock may not have ticked.
    assert [row.status for row in context.rows()] == ["pending"]
