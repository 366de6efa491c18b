"""Cost, caps and quotas in the console."""

import time

from playwright.sync_api import expect

from moorage.ops.scripted.steps import Quota, Say, Used
from tests.support.browser import PHONE, go, press, serious_violations, sticking_out


def test_a_capped_session_stops_is_raised_and_shows_in_the_chart_on_a_phone(host, script, visit):
    host.model.usage_of = lambda request: Used(50_000, 0, 0, 0, 0)
    script.on("<b>Look</b>", [Quota(42, int(time.time()) + 3600), Say("Seen.")])
    page = visit(**PHONE).sign_in()
    go(page, "/new")
    page.get_by_label("Task").fill("<b>Look</b>")
    page.get_by_label("Folder", exact=True).fill(str(host.work))
    page.get_by_label("Cap in dollars").fill("-1")
    press(page, "Start")
    expect(page.locator("form .trouble")).to_contain_text("such as 5 or 0.50")
    page.get_by_label("Cap in dollars").fill("$0.50")
    press(page, "Start")
    expect(page.get_by_text("50K tokens · $0.50")).to_be_visible()

    (session,) = host.client.sessions()
    host.cli("send", session.session_id, "more")
    expect(page.locator(".task")).to_contain_text("reached its cap of $0.50")
    go(page, "/")
    press(page, "Raise the cap")
    page.get_by_label("Cap in dollars").fill("2")
    press(page, "Save")
    expect(page.locator(".outcome")).to_contain_text("$1.00")

    go(page, "/usage")
    expect(page.locator(".chart li")).to_have_count(30)
    expect(page.locator(".chart li").last).to_contain_text("$1.00")
    expect(page.locator("main .tile")).to_contain_text("42% used")
    page.get_by_label("Grouping").select_option("session")
    expect(page.locator(".amounts tbody")).to_have_text("<b>Look</b>100K000$1.00")
    assert (serious_violations(page), sticking_out(page)) == ([], [])
