"""The queue in a real browser: its rows, filters and notices, and how it keeps up."""

import pytest
from playwright.sync_api import expect
from support.page import PHONE, await_refresh, button, file_failed, opened, row, rows
from support.shop import MEND, agent, hook, make_shop, report_test_failure
from support.web_server import WebServer
from support.world import days_ago

pytestmark = pytest.mark.slow


def test_copies_are_one_row_below_what_is_critical(world):
    shop = make_shop(world, land="branch")
    hook(world, MEND)
    for message in ("The disk is full", "The certificate has expired"):
        file_failed(shop, message, severity="critical")
    for _ in range(15):
        report_test_failure(shop, severity="low")
    world.once()
    with opened(world) as page:
        expect(rows(page).locator(".severity")).to_have_text(["critical", "critical", "low"])
        expect(rows(page).last).to_contain_text("15 times")
        expect(rows(page).last.locator(".tag")).to_have_text("fix to review")
        expect(rows(page).last).to_be_in_viewport()
        assert page.title().startswith("(3)")
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_repos_of_one_name_are_told_apart(world):
    for name in ("work/api", "personal/api"):
        file_failed(world.repo(name), "Stuck")
    with opened(world) as page:
        expect(rows(page)).to_have_count(2)
        page.get_by_label("Repo", exact=True).select_option("work/api")
        expect(rows(page).locator("small")).to_contain_text(["work/api"])
        expect(rows(page)).to_have_count(1)
        page.get_by_role("link", name="Stuck").click()
        expect(page.locator("#head")).to_contain_text("work/api")


@pytest.mark.parametrize("has_script", [True, False])
def test_one_report_is_found_among_300(world, has_script):
    api, web = world.repo("api"), world.repo("web")
    for number in range(297):
        file_failed((api, web)[number % 2], f"KeyError: 'name{chr(97 + number % 26)}{chr(97 + number // 26)}'")
    file_failed(web, "KeyError: 'DATABASE_URL'")
    file_failed(api, "KeyError: 'DATABASE_URL'", "unavailable", severity="critical", resolver={"playbook": "deps"})
    file_failed(api, "A long one\n" + "filler\n" * 500 + "needle")
    with opened(world, java_script_enabled=has_script) as page:
        key = rows(page).first.get_by_role("link").get_attribute("href").removeprefix("/r/")
        for words in ("api DATABASE_URL", "database_url  API", "critical", key, key[:8], "needle"):
            page.get_by_role("searchbox").fill(words)
            with page.expect_navigation():
                page.get_by_role("searchbox").press("Enter")
            expect(rows(page)).to_have_count(1)
        for name, value in {"severity": "critical", "reason": "unavailable", "playbook": "deps"}.items():
            page.goto("/")
            page.get_by_label(name.capitalize(), exact=True).select_option(value)
            if not has_script:
                button(page, "Search").click()
            expect(rows(page)).to_have_count(1)
            assert f"{name}={value}" in page.url
            page.reload()
            expect(rows(page)).to_contain_text(["DATABASE_URL"])
            expect(page.get_by_label(name.capitalize(), exact=True)).to_have_value(value)
        page.goto("/?repo=web")
        page.get_by_role("link", name="Show all 149").click()
        page.get_by_role("link", name="Next page").click()
        expect(rows(page)).to_have_count(49)
        page.goto("/?repo=gone&show=nonsense&page=-1")
        expect(page.get_by_text("No report matches")).to_be_visible()


def test_a_row_gives_the_reason_and_the_remedy(world):
    shop = make_shop(world)
    wild = world.repo("wild/stray", listed=False)
    world.config(repos=[*world.settings["repos"], {"path": str(wild.path.parent / "*")}])
    says, crashes = "echo 'Only a person can rotate the key.'", "echo 'Segmentation fault' >&2; exit 139"
    agent(world, f"if grep -q 'key has expired' {world.root}/briefs; then {says}; else {crashes}; fi")
    trace = 'Traceback (most recent call last):\n  File "till.py", line 2, in total\nZeroDivisionError: by zero'
    for message in (trace, "The key has expired"):
        shop.file(message)
        world.once()
    agent(world, "exit 1", max_runs_per_day=1)
    shop.file("The third error")
    wild.file("Astray")
    world.once()
    with opened(world) as page:
        expect(row(page, "by zero").get_by_role("link")).to_have_text("ZeroDivisionError: by zero")
        expect(row(page, "by zero")).to_contain_text("Segmentation fault")
        expect(row(page, "key has expired")).to_contain_text("Only a person can rotate the key.")
        expect(row(page, "key has expired")).to_contain_text("then Retry")
        expect(row(page, "third error")).to_contain_text("max_runs_per_day")
        expect(row(page, "Astray")).to_contain_text(f"resolverd trust {wild.path}")
        for notice in ("No daemon is running", "The agent is unavailable", "stray is untrusted"):
            expect(page.locator("#notices")).to_contain_text(notice)


def test_the_page_follows_the_config_without_a_daemon(world, app):
    with opened(world) as page:
        file_failed(world.repo("later"), "From a new repo")
        expect(rows(page)).to_contain_text(["From a new repo"])
        world.config_file.write_text("repos: [\n")
        expect(page.locator("#notices")).to_contain_text("config.yaml")
        expect(rows(page)).to_have_count(1)
        world.config()
        expect(page.locator("#notices")).not_to_contain_text("config.yaml")


def test_the_daemons_page_opens_after_a_broken_edit(world, app):
    server = WebServer(world)
    world.config_file.write_text(world.config_file.read_text() + "workers: [\n")
    with opened(world, server.link()) as page:
        expect(page.locator("#notices")).to_contain_text("config.yaml")


def test_focus_ticks_typing_and_selection_outlast_a_change(world, app):
    first = file_failed(app, "The first", timestamp=days_ago(1))
    file_failed(app, "The second", severity="high")
    with opened(world) as page:
        page.get_by_role("searchbox").fill("half a wo")
        row(page, "The first").get_by_role("checkbox").check()
        link = page.get_by_role("link", name="The first")
        link.focus()
        link.evaluate("link => getSelection().setBaseAndExtent(link.firstChild, 4, link.firstChild, 9)")
        file_failed(app, "The first", severity="critical")
        expect(rows(page).first).to_contain_text("2 times")
        expect(link).to_be_focused()
        expect(row(page, "The first").get_by_role("checkbox")).to_be_checked()
        expect(page.get_by_role("searchbox")).to_have_value("half a wo")
        assert page.evaluate("getSelection().toString()") == "first"
        first.edit(resolution_status="pending")
        expect(rows(page, "waiting").get_by_role("link")).to_be_focused()
        await_refresh(page)
        expect(rows(page, "waiting").get_by_role("link")).to_be_focused()
