"""Chromium on the console of a test host."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.agents import TOOLS
from tests.support.host import system_program
from tests.support.waits import PATIENCE_S

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
AXE = TOOLS / "console/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=PATIENCE_S * 1000)


@contextmanager
def chromium():
    program = system_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Visitor:
    """One browser profile. It notes every fault of a page, and every request to another site."""

    def __init__(self, browser, host, **options):
        self.host = host
        self.context = browser.new_context(**DESKTOP | options)
        self.context.set_default_timeout(PATIENCE_S * 1000)
        self.faults = []
        self.context.on("weberror", lambda error: self.faults.append(error.error.stack))
        self.context.on("console", self._logged)
        self.context.on("request", self._requested)
        self.context.on("dialog", lambda dialog: (self.faults.append(dialog), dialog.dismiss()))

    def _logged(self, message):
        if message.type == "error" and "WebSocket connection" not in message.text:
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.startswith((f"http://{self.host.address}/", "data:")):
            self.faults.append(request.url)

    def sign_in(self, place="", level=None):
        self.host.keep_address()
        page = self.context.new_page()
        page.goto(self.host.client.invite_browser(level).url + (place and f"&session={place}"))
        page.locator("main h1").wait_for(state="attached")
        return page

    def tab(self, route="/"):
        page = self.context.new_page()
        page.goto(f"http://{self.host.address}/#{route}")
        return page


def go(page, route):
    page.evaluate("route => { location.hash = route }", route)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def serious_violations(page):
    system_program("npm")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        (each["id"], [node["html"][:120] for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]


def sticking_out(page):
    """What is drawn past the right edge, other than inside something that clips or scrolls it."""
    return page.evaluate("""() => [...document.querySelectorAll("body *")].filter((each) => {
        if (each.getBoundingClientRect().right <= document.body.clientWidth + 1) return false;
        return !each.parentElement.closest("table, .gist, .name, h1") && each.checkVisibility();
    }).map((each) => each.outerHTML.slice(0, 120))""")
