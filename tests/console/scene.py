"""A host with something in every view. As a program, it takes screenshots of them all:

.venv/bin/python -m tests.console.scene FOLDER
"""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import expect

from moorage.ops.client import Settings
from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import HostTool, Patch, Say, Shell, Think, question
from tests.support.browser import DESKTOP, PHONE, Visitor, chromium, go, press
from tests.support.host import Host
from tests.support.model import Script, verdict
from tests.support.waits import until

CART = '''def total(items, discount=0):
    """The price of a cart, in cents."""
    subtotal = sum(item.price for item in items)
    return subtotal - discount
'''
FIX = """*** Update File: cart.py
@@
-    subtotal = sum(item.price for item in items)
-    return subtotal - discount
+    subtotal = sum(item.price * item.count for item in items)
+    return max(0, subtotal - discount)"""
ANSWER = """There were **two faults** in `total`, and both are fixed:

1. It ignored how many of each item were in the cart.
2. A large discount made the price negative.

```python
assert total([Item(price=250, count=2)], discount=900) == 0  # was -650
```

| Case | Before | After |
|---|--:|--:|
| Two of one item | 250 | 500 |
| Discount above the price | -650 | 0 |
"""


def build(host, script):
    host.work = host.work.with_name("shop")
    host.work.mkdir()
    (host.work / "cart.py").write_text(CART)
    host.make_repository()
    client = host.client

    def begin(prompt, *steps, settings=None):
        script.on(prompt, *steps)
        session_id = host.create(settings)
        client.send(session_id, prompt)
        return session_id

    look = [Think("The total is wrong, so I should read it first."), Shell("cat cart.py")]
    fixed = begin("Fix the wrong totals at checkout", look, Patch(FIX), Say(ANSWER))
    host.settle(fixed)

    why = "The user asked for a clean build, and the fixtures are not part of it."
    script.judge("fixtures", verdict("deny", risk_level="high", rationale=why))
    clean = Shell("rm -rf build fixtures", ask="To start from nothing.")
    script.on("A safety review denied…", Say("I have left the fixtures alone."))
    guarded = begin("Clean the build", clean, settings=Settings(approvals_reviewer="auto_review"))
    host.settle(guarded)

    child = HostTool("create_thread", {"prompt": "Pick a payment library", "title": "Payments"})
    script.on("Pick a payment library…", question(("Which should I use?", ["Stripe", "Adyen"])))
    push = Shell("git push origin release-2.4", ask="Pushing needs the network.")
    ready = [Say("The changelog is written and the version is raised.", "commentary"), push]
    asking = begin("Prepare the 2.4 release", child, ready)
    until(lambda: len(client.approvals()) == 2, "two requests")

    gate = script.gate()

    def slowly():
        yield "The order tests pass now. Next are the refunds, where "
        gate.wait()

    script.on("<objective>…", Shell("wc -l cart.py"), Say(slowly()))
    goal = host.create()
    client.set_goal(goal, "Port the test suite to pytest", budget=5000, check="pytest -q")
    until(lambda: host.said(goal), "the goal's turn")
    return SimpleNamespace(fixed=fixed, guarded=guarded, asking=asking, goal=goal)


def views(page, ids):
    """Goes through them, and yields the name of each once it is whole."""

    def visit(route, *signs):
        go(page, route)
        for sign in signs:
            expect(page.locator("main").get_by_text(sign).first).to_be_visible()
        expect(page.locator(".rich:visible:not(.rendered), [aria-disabled=true]")).to_have_count(0)

    visit("/", "Pushing needs", "Which should I use?", "not part of it", "The order tests")
    yield "inbox"
    visit("/sessions", "Payments")
    yield "sessions"
    visit(f"/s/{ids.fixed}", "Worked for")
    page.locator("summary", has_text="Edit").click()
    visit(f"/s/{ids.fixed}", "item.count")
    yield "conversation"
    page.get_by_label("Session actions").click()
    yield "menu"
    press(page, "Set a goal")
    yield "dialog"
    press(page, "Cancel")
    visit(f"/s/{ids.asking}", "Pushing needs")
    yield "approval"
    visit(f"/s/{ids.guarded}", "not part of it")
    yield "denial"
    visit(f"/s/{ids.goal}", "The order tests")
    yield "goal"
    visit(f"/s/{ids.fixed}/changes", "item.count")
    yield "changes"
    visit(f"/s/{ids.guarded}/timeline", "Clean the build")
    page.locator(".entry", has_text="denies").get_by_role("button").first.click()
    page.locator(".causes .entry").first.wait_for()
    yield "timeline"
    visit("/search/discount", "price negative")
    yield "search"
    visit("/new", "Sandbox")
    yield "new"
    visit("/settings", "this one")
    yield "settings"


def main(folder):
    script = Script()
    with (
        tempfile.TemporaryDirectory() as root,
        ScriptedModel(script) as model,
        chromium() as browser,
    ):
        host = Host(Path(root).resolve(), model.codex_config()).start()
        looks = {
            f"{size}-{theme}": Visitor(browser, host, color_scheme=theme, **options)
            for size, options in (("desktop", DESKTOP), ("phone", PHONE))
            for theme in ("light", "dark")
        }
        try:
            pages = {}
            for look, visitor in looks.items():
                stranger = visitor.tab()
                stranger.get_by_text("Sign this browser in").wait_for()
                stranger.screenshot(path=folder / f"sign-in-{look}.png")
                pages[look] = visitor.sign_in()
                pages[look].get_by_label("Folder", exact=True).wait_for()
                pages[look].screenshot(path=folder / f"welcome-{look}.png")
            ids = build(host, script)
            for look, page in pages.items():
                for name in views(page, ids):
                    page.screenshot(path=folder / f"{name}-{look}.png")
        finally:
            print(*(fault for each in looks.values() for fault in each.faults), sep="\n")
            script.open_all_gates()
            host.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
