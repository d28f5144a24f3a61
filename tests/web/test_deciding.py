"""The page's decisions, in a real browser."""

import pytest
from playwright.sync_api import expect
from support.page import await_refresh, button, file_failed, opened, row, rows, state
from support.shop import BROKEN, MEND, MENDED, branches, briefs, hook, make_shop, report_test_failure, source
from support.web_server import WebServer
from support.world import wait_for

pytestmark = pytest.mark.slow
with_and_without_script = pytest.mark.parametrize("has_script", [True, False])


def awaiting(world, *names, **settings):
    shops = [make_shop(world, name=name, land="branch", **settings) for name in names]
    hook(world, MEND)
    reports = [report_test_failure(shop) for shop in shops]
    world.once()
    return shops, reports


def await_news(page, has_script, text):
    """A decision may take longer than its post, and then a person with no JavaScript reloads."""
    expect(page.locator("#news .notice").last).to_be_visible()
    if not has_script:
        wait_for(lambda: not page.locator("#news .in_progress").count() or not page.reload())
    expect(page.locator("#news .good")).to_contain_text(text)


@with_and_without_script
def test_each_decision_leads_on_to_the_next_error(world, has_script):
    (kept, refused), reports = awaiting(world, "kept", "refused")
    skipped, last = file_failed(kept, "Skipped", severity="critical"), file_failed(kept, "Last", severity="low")
    with opened(world, java_script_enabled=has_script) as page:
        page.get_by_role("link", name="Skipped").click()
        for _ in reports:
            page.get_by_role("link", name="Next that needs you").click()
            if "kept" in page.locator("#head").inner_text():
                button(page, "Accept").click()
                await_news(page, has_script, "Accepted")
            else:
                page.get_by_label("Reason for rejecting").fill("keep the <b>sum</b>, é & all")
                button(page, "Reject").click()
                await_news(page, has_script, "Rejected")
        for _ in (last, skipped):
            page.get_by_role("link", name="Next that needs you").click()
            button(page, "Dismiss").click()
            await_news(page, has_script, "Dismissed")
        expect(page.get_by_role("heading", level=1)).to_have_text("Skipped")
        expect(page.locator("#onward")).to_contain_text("Nothing else needs you")
    assert (source(kept), source(refused), branches(kept), branches(refused)) == (MENDED, BROKEN, [], [])
    report_test_failure(refused)
    world.once()
    assert "keep the <b>sum</b>, é & all" in briefs(world)


@with_and_without_script
def test_a_repeat_is_harmless_and_its_banner_clears(world, app, has_script):
    report = file_failed(app, "Stuck")
    with opened(world, java_script_enabled=has_script) as page:
        page.get_by_role("link", name="Stuck").click()
        address = page.url
        button(page, "Retry").dblclick()
        await_news(page, has_script, "pending")
        assert (page.url, page.locator("#news .bad").count(), report.status) == (address, 0, "pending")
        expect(button(page, "Retry")).to_be_disabled()
        expect(page.locator("#off")).to_contain_text("Retry is off: it has not ended yet")
        page.reload()
        expect(page.locator("#news")).to_be_empty()
        # As from a second tab, which still offers the button.
        with page.expect_navigation():
            page.evaluate("document.getElementById('form-retry').submit()")
        await_news(page, has_script, "pending already")
        assert page.locator("#news .bad").count() == 0
        if has_script:
            expect(page.locator("#news")).to_be_empty()
        page.goto(f"{address}/retry")
        assert page.url == address


def test_cancel_is_off_while_a_fix_lands(world):
    shop = make_shop(world, after_land=f"touch {world.root}/landing; {world.await_gate}")
    hook(world, MEND)
    report = report_test_failure(shop)
    with opened(world, WebServer(world).link()) as page:
        page.goto(f"/r/{report.id}")
        wait_for((world.root / "landing").exists)
        expect(page.locator("#off")).to_contain_text("Cancel is off: its fix is landing")
        expect(button(page, "Cancel")).to_be_disabled()
        world.gate.touch()
        expect(button(page, "Undo")).to_be_enabled()


def test_a_slow_accept_holds_up_nothing_and_a_refusal_says_why(world):
    (slow, edited), (accepted, conflicting) = awaiting(world, "slow", "edited", after_land=world.await_gate)
    edited.write({"till.py": BROKEN.replace("price + count", "price - count")})
    other = file_failed(slow, "Other")
    with opened(world) as page:
        button(row(page, "slow ·").filter(has_text="7 != 12"), "Accept").click()
        expect(row(page, "accepting…")).to_be_visible()
        button(row(page, "Other"), "Dismiss").click()
        expect(rows(page, "closed")).to_contain_text(["Other"])
        button(row(page, "edited ·"), "Accept").click()
        expect(page.locator("#news .bad")).to_contain_text("till.py")
        page.goto(f"/r/{accepted.id}")
        expect(page.locator("#off")).to_contain_text("resolverd is accepting it now")
        world.gate.touch()
        expect(state(page)).to_have_text("accepted")
    assert (source(slow), conflicting.block["reason"], other.block["reason"]) == (
        MENDED,
        "awaiting-review",
        "dismissed",
    )


def test_a_double_click_in_a_row_decides_only_that_row(world, app):
    first, second = file_failed(app, "First", severity="high"), file_failed(app, "Second")
    with opened(world) as page:
        box = button(rows(page).first, "Dismiss").bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        expect(rows(page)).to_have_count(1)
        expect(page.get_by_role("link", name="Second")).to_be_focused()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        await_refresh(page)
    assert (first.block["reason"], second.block["reason"]) == ("dismissed", "not-fixed")


@with_and_without_script
def test_several_are_decided_at_once_after_their_count_is_shown(world, has_script):
    (shop, spare), (fix, other_fix) = awaiting(world, "shop", "spare")
    failures = [file_failed(shop, f"No module named '{chr(97 + at % 26) * (2 + at // 26)}'") for at in range(45)]
    failures.append(file_failed(shop, "No module named 'aa'"))
    elsewhere = file_failed(spare, "Elsewhere")
    with opened(world, java_script_enabled=has_script) as page:
        page.goto("/?repo=shop")
        page.get_by_label("All 46 that match").check()
        button(page, "Dismiss ticked…").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Dismiss 45 errors, from 46 reports?")
        expect(page.locator("#left-out")).to_contain_text("It has a proven fix")
        unseen = file_failed(shop, "Filed meanwhile")
        button(page, "Dismiss 45 errors").click()
        await_news(page, has_script, "Dismissed 45 errors.")
        assert page.url.endswith("/?repo=shop")
        assert {each.block["reason"] for each in failures} == {"dismissed"}
        page.goto("/")
        button(row(page, "spare ·").filter(has_text="7 != 12"), "Reject").click()
        page.get_by_label("Reason for rejecting").fill("No.")
        button(page, "Reject 1 error").click()
        await_news(page, has_script, "Rejected")
        for text in ("Elsewhere", "7 != 12"):
            rows(page).filter(has_text=text).get_by_role("checkbox").check()
        button(page, "Accept ticked…").click()
        button(page, "Accept 1 error").click()
        await_news(page, has_script, "Accepted")
        button(page, "Retry ticked…").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Nothing to retry")
    reasons = [each.block.get("reason") for each in (fix, other_fix, unseen, elsewhere)]
    assert reasons == [None, "cancelled", "not-fixed", "not-fixed"]
