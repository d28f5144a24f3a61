"""The trends page, in a real browser."""

import contextlib

import pytest
from playwright.sync_api import expect
from support.web_server import WebServer, browser
from support.world import days_ago

expect.set_options(timeout=30_000)
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nKeyError: <b>old</b>'


@contextlib.contextmanager
def trends(world, **options):
    server, complaints = WebServer(world), []
    with browser(world) as chromium:
        page = chromium.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(server.link())
        page.get_by_role("link", name="Trends").click()
        yield page
    assert complaints == []


@pytest.mark.slow
def test_the_chart_is_read_by_touch_and_by_key(world, app):
    filed = [app.file_resolved(days).read()["timestamp"][:10] for days in (3, 3, 2)]
    with trends(world, has_touch=True, viewport={"width": 375, "height": 700}) as page:
        reading = page.locator("#reading")
        expect(reading).to_contain_text("0 reports")
        column = page.locator(f'[data-reading^="{filed[0]}"]')
        column.tap()
        expect(reading).to_have_text(f"{filed[0]}: 2 reports")
        page.keyboard.press("ArrowRight")
        expect(reading).to_have_text(f"{filed[2]}: 1 report")
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", f"{filed[2]}: 1 report")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("row", name=f"{filed[0]} 2")).to_be_visible()
        page.keyboard.press("Shift+Tab")
        expect(page.get_by_role("slider")).to_be_focused()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.slow
def test_every_link_leads_somewhere_and_every_cut_list_to_its_rest(world):
    work, personal = world.repo("work/api"), world.repo("personal/api")
    for _ in range(3):
        work.file(TRACEBACK, resolution_status="failed", timestamp=days_ago(60), failed_at=days_ago(60))
    for number in range(20):
        personal.file_resolved(2 - number / 100, error_message=f"The pump 'p{number // 2}' is stuck")
    world.cli("prune")
    with trends(world) as page:
        expect(page.locator(".tile").first).to_have_text("100%of 20 resolved")
        page.get_by_role("link", name="90 days").click()
        expect(page.locator(".tile").first).to_have_text("87%of 23 resolved")
        expect(page.locator("#repos th")).to_have_text(["personal/api", "work/api"])
        for name, count in (("regressions", 10), ("recurring", 11)):
            expect(page.locator(f"#{name} li")).to_have_count(8)
            page.locator(f"#{name}").get_by_role("link", name=f"Show all {count}").click()
            expect(page.locator(f"#{name} li")).to_have_count(count)
        pruned = page.locator("#recurring li").first
        expect(pruned).to_contain_text("KeyError: <b>old</b>")
        expect(pruned).not_to_contain_text("Traceback")
        expect(pruned.get_by_role("link")).to_have_count(0)
        links = page.eval_on_selector_all("main a", "links => links.map((each) => each.href)")
        assert {page.request.get(link).status for link in links} == {200}
