"""A report's page in a real browser: it tells the truth, whatever has happened to the report."""

import pytest
from playwright.sync_api import expect
from support.page import PHONE, button, file_failed, opened, rows, state
from support.shop import MEND, branches, hook, make_shop, put, report_test_failure
from support.web_server import WebServer
from support.world import wait_for

from resolverd.reports.notes import NextStep, Notes

pytestmark = pytest.mark.slow


def test_the_persons_step_comes_first_and_known_answers_are_folded(world):
    shop = make_shop(world, max_change_lines=1)
    hook(world, MEND)
    report = report_test_failure(shop)
    world.once()
    copy = report_test_failure(shop)
    world.once()
    notes = Notes(NextStep.FETCH_PERSON, "no luck.", done=["It was tried."], known_answers=["Old lore\n  more"] * 10)
    other = file_failed(shop, "Other", resolution_notes=notes.text, resolver={"next_step": notes.next_step})
    with opened(world) as page:
        for each in (copy, report):
            page.goto(f"/r/{each.id}")
            expect(page.locator("#step > :first-child")).to_have_text("Read the diff, then Accept, or Reject.")
            expect(page.locator("#step button.main")).to_have_text("Accept")
            expect(page.locator("#doubts li")).to_have_text("It changes 2 lines, over max_change_lines (1).")
            expect(page.locator("#diff")).to_contain_text("price * count")
            expect(page.locator("#account")).to_contain_text(branches(shop)[0])
        button(page, "Accept").click()
        expect(state(page)).to_have_text("accepted")
        expect(page.locator("#next-step")).to_contain_text("Undo takes it back")
        assert report.notes.startswith("Retry.")
        assert "Retry." not in page.locator("main").inner_text()
        page.goto(f"/r/{other.id}")
        expect(page.locator("#account")).to_have_text("It was tried.")
        expect(page.get_by_text("Old lore")).to_be_hidden()
        page.get_by_text("Known answers", exact=True).click()
        expect(page.get_by_text("Old lore")).to_be_visible()


def test_what_was_taken_back_is_marked_and_the_timeline_only_grows(world):
    shop = make_shop(world)
    hook(world, MEND)
    report = report_test_failure(shop)
    world.once()
    with opened(world) as page:
        page.goto(f"/r/{report.id}")
        timeline = page.locator("#timeline li span")
        expect(page.locator("#outputs")).to_contain_text("Passing")
        before = timeline.all_inner_texts()
        button(page, "Undo").click()
        expect(state(page)).to_have_text("undone")
        assert not [each for each in timeline.all_inner_texts() if "failed" in each]
        for ending in ("taken back", "failed (not-fixed)"):
            if ending != "taken back":
                hook(world, "exit 1")
                button(page, "Retry").click()
                expect(state(page)).to_have_text("waiting")
                world.once()
                expect(state(page)).to_have_text("not fixed")
            for part in ("#change h2", "#outputs h2"):
                expect(page.locator(part)).to_contain_text("taken back")
            for claim in ("Passing", "in the live checkout"):
                expect(page.locator("#outputs")).not_to_contain_text(claim)
            now = timeline.all_inner_texts()
            assert now[: len(before)] == before
            assert ending in now[len(before) :]
            before = now


def test_a_killed_daemon_leaves_nothing_running(world, app):
    world.gated_playbook()
    app.file("Stuck")
    server = WebServer(world)
    wait_for(lambda: world.runs)
    with opened(world, server.link()) as own:
        own.get_by_role("link", name="Stuck").click()
        expect(own.locator("#timeline")).to_contain_text("running for")
        server.daemon.kill()
        expect(own.get_by_role("alert")).to_contain_text("resolverd has stopped")
        expect(state(own)).to_have_text("state unknown")
        expect(own.locator("#timeline")).not_to_contain_text("running for")
        expect(button(own, "Cancel")).to_be_disabled()
    with opened(world) as page:
        expect(rows(page, "running")).to_have_count(0)
        page.get_by_role("link", name="Stuck").click()
        expect(state(page)).to_have_text("interrupted")
        expect(page.locator("#timeline")).to_contain_text("mend: interrupted")
        expect(page.locator("#logs h2")).to_have_text("Log")


def test_the_page_recovers_when_its_daemon_is_back(world, app):
    file_failed(app, "Stuck")
    server = WebServer(world)
    with opened(world, server.link()) as page:
        server.daemon.kill()
        expect(button(page, "Dismiss")).to_be_disabled()
        world.daemon()
        expect(button(page, "Dismiss")).to_be_enabled()
        expect(page.get_by_role("alert")).to_be_hidden()


def test_a_deleted_report_and_a_replaced_token_are_told_in_words(world, app):
    world.playbook()
    remembered = app.file("Once stuck")
    world.once()
    unknown = file_failed(app, "Never seen")
    with opened(world) as page:
        page.get_by_role("link", name="Once stuck").click()
        expect(state(page)).to_have_text("resolved")
        remembered.archived.unlink()
        expect(page.locator("#gone")).to_contain_text("deleted or pruned")
        assert page.goto(page.url[: page.url.index("/r/") + 11]).status == 200
        expect(page.get_by_role("heading", level=1)).to_have_text("Once stuck")
        page.goto(f"/r/{unknown.id}")
        unknown.pending.unlink()
        expect(page.get_by_role("heading", level=1)).to_have_text("This report is not here")
        expect(page.get_by_role("alert")).to_be_hidden()
        page.goto("/")
        (world.state / "http-token").write_text("another-token\n")
        words = "The token has been replaced, which ended this session; run resolverd ui for a new link."
        expect(page.get_by_role("alert")).to_contain_text(words)
        assert page.reload().status == 401
        expect(page.locator("#why")).to_have_text(words)


def test_a_selection_freezes_nothing(world, app):
    world.playbook(run=f"echo 'first line'; {world.await_gate}; echo 'second line'")
    report = app.file("Stuck")
    with opened(world, WebServer(world).link()) as page:
        page.goto(f"/r/{report.id}")
        line = page.locator("#log span").filter(has_text="first line").last
        expect(page.locator("#log span").last).to_have_text("first line")
        line.select_text()
        world.gate.touch()
        expect(state(page)).to_have_text("resolved")
        assert "second line" in page.locator("#log span").all_text_contents()[-2]
        assert page.evaluate("getSelection().toString()").strip() == "first line"
        state(page).select_text()
        world.playbook(run="exit 1")
        world.cli("pause")
        world.cli("retry", report.id)
        expect(page.locator("#timeline")).to_contain_text("retried")
        assert state(page).inner_text() == "waiting"


def test_the_diff_is_whole_or_says_where_it_is_cut(world):
    shop, long = make_shop(world, land="branch"), "# " + "long " * 300 + "END"
    shop.commit({"query.sql": "-- a/b\nSELECT 1;\n"})
    files = put("héllo.py", f"{long}\n") + put("query.sql", "++ b/c\nSELECT 1;\n")
    hook(world, f"{MEND}\n{files}seq 2100 > z.txt")
    world.config(max_change_lines=5000)
    report = report_test_failure(shop)
    world.once()
    with opened(world, viewport=PHONE) as page:
        page.goto(f"/r/{report.id}")
        expect(page.locator("#diff .file")).to_contain_text(["héllo.py", "query.sql", "till.py", "z.txt"])
        expect(page.locator("#diff .removed").first).to_have_text("--- a/b")
        assert page.locator("#diff .added").all_text_contents()[:2] == [f"+{long}", "+++ b/c"]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.get_by_role("link", name="Show the other").click()
        expect(page.locator("#diff .added").last).to_have_text("+2100")
