"""The console's word of what is wrong with its host."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, serious_violations, sticking_out


def test_a_banner_names_a_mistake_in_the_settings_until_it_is_mended(host, visit):
    page = visit(**PHONE).sign_in()
    banner = page.get_by_role("alert").locator(".banner")

    host.configure('"<b>bold</b>" = 1')

    expect(banner).to_contain_text("Unknown key `<b>bold</b>`")
    expect(banner).to_contain_text("The last good settings hold")
    assert (serious_violations(page), sticking_out(page)) == ([], [])
    host.configure()
    expect(banner).to_have_count(0)
